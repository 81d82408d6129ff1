"""Commands for API keys."""

from typing import Annotated, Literal

import typer

from app.cli.console import open_collection, print_table, say

commands = typer.Typer()
keys = typer.Typer()
commands.add_typer(keys, name="keys")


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
        Literal["search", "read", "write", "admin"], typer.Option(help="What it may do.")
    ] = "read",
) -> None:
    """Print a new key. It is shown this once."""
    from app.admin.auth import create_key

    say(create_key(open_collection(create=True), name, scope).token)


@keys.command()
def revoke(key_id: Annotated[int, typer.Argument(metavar="ID", min=0, max=2**53)]) -> None:
    """Make a key stop working, at once."""
    from app.admin.auth import revoke_key

    revoke_key(open_collection(), key_id)
    say(f"Key {key_id} is revoked.")
