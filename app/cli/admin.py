"""Commands for an operator: status, backup and keys."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.console import Json, open_collection, print_json, print_table, progress_bar, say

commands = typer.Typer()
keys = typer.Typer()
commands.add_typer(keys, name="keys")


@commands.command()
def status(json: Json = False) -> None:
    """Show what the collection holds."""
    from app.admin.status import get_status

    collection = open_collection()
    now = get_status(collection)
    if json:
        return print_json(now)
    say(f"Images:    {now.images}")
    say(f"Labelled:  {now.labelled} in {len(now.classes)} classes")
    say(f"Model:     {now.model or 'none: searching by appearance'}")
    if now.warning:
        say(f"Warning:   {now.warning}")
    say(
        f"Features:  {now.features}"
        + (f", to become {now.wanted_features}" if now.wanted_features else "")
    )
    for folder in now.folders:
        say(f"Folder:    {folder}")
    return say(f"Data:      {collection.settings.data_dir}")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The tar file to make.")]) -> None:
    """Save the collection to one file. A server may keep running."""
    from app.admin import backup as backups

    with progress_bar() as progress:
        backups.backup(open_collection(), file, progress)
    say(f"Saved {file}.")


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A file that `backup` made.")]) -> None:
    """Fill an empty collection from a backup."""
    from app.admin import backup as backups
    from app.admin.status import get_status

    collection = open_collection()
    with progress_bar() as progress:
        backups.restore(collection, file, progress)
        collection.index.refresh(progress)
    say(f"Restored {get_status(collection).images} images.")


@keys.callback(invoke_without_command=True)
def manage_keys(context: typer.Context) -> None:
    """List, create and revoke API keys."""
    if context.invoked_subcommand is None:
        list_keys()


@keys.command("list")
def list_keys() -> None:
    """List the keys."""
    from app.admin import auth

    rows = [
        (k.id, k.scope, f"{k.created_at:%Y-%m-%d}", k.name)
        for k in auth.list_keys(open_collection())
    ]
    print_table(("id", "scope", "created", "name"), rows)


@keys.command()
def create(
    name: str,
    scope: Annotated[
        Literal["read", "write", "admin"], typer.Option(help="What it may do.")
    ] = "read",
) -> None:
    """Print a new key. It is shown this once."""
    from app.admin.auth import create_key

    say(create_key(open_collection(), name, scope).token)


@keys.command()
def revoke(key_id: Annotated[int, typer.Argument(metavar="ID", min=0, max=2**53)]) -> None:
    """Make a key stop working, at once."""
    from app.admin.auth import revoke_key

    revoke_key(open_collection(), key_id)
    say(f"Key {key_id} is revoked.")
