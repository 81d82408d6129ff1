"""Commands for an operator: status and backup."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.console import Json, open_collection, print_json, progress_bar, say

commands = typer.Typer()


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

    collection = open_collection(create=True)
    with progress_bar() as progress:
        backups.restore(collection, file, progress)
        collection.index.refresh(progress)
    say(f"Restored {get_status(collection).images} images.")
