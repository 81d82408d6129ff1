"""Commands for an operator: status, backup and check."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.console import Json, open_collection, print_json, progress_bar, say

commands = typer.Typer()


@commands.command()
def status(json: Json = False) -> None:
    """Show what the collection holds."""
    from app.admin.status import get_status
    from app.ingest.scan.roots import list_roots
    from app.ingest.scan.walk import is_away
    from app.store.text import readable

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
    for root in list_roots(collection):
        away = " (away or empty: is its drive mounted?)" if is_away(root.path) else ""
        say(f"Folder:    {readable(root.path)}{away}")
    return say(f"Data:      {collection.settings.data_dir}")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The tar file to make.")]) -> None:
    """Save the collection to one file. A server may keep running."""
    from app.admin import backup as backups

    _clean_up_when_stopped()
    with progress_bar() as progress:
        backups.backup(open_collection(), file, progress)
    say(f"Saved {file}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` made.")],
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Restore all but the pictures that are damaged.")
    ] = False,
) -> None:
    """Fill an empty collection from a backup."""
    from app.admin import backup as backups
    from app.admin.status import get_status

    file.stat()  # a mistyped name must not leave a new collection behind
    _clean_up_when_stopped()
    collection = open_collection(create=True)
    with progress_bar() as progress:
        restored = backups.restore(collection, file, progress, skip_damaged=skip_damaged)
        collection.index.refresh(progress)
    say(f"Restored {get_status(collection).images} images.")
    if restored.kept_keys:
        say(f"Kept {restored.kept_keys} keys of this collection, beside those of the backup.")
    if skip_damaged:
        say(f"{restored.lost_uploads} uploads lack their file. Now run `lookalike check --repair`.")


@commands.command()
def check(
    repair: Annotated[bool, typer.Option("--repair", help="Mend what can be mended.")] = False,
    json: Json = False,
) -> None:
    """Verify the database, uploads, thumbnails and index. Exits with 1 if a problem remains."""
    from app.admin import check as checking

    with progress_bar() as progress:
        findings = checking.check(open_collection(), progress, repair=repair)
    remaining = sum(not each.repaired for each in findings)
    if json:
        print_json(findings)
    else:
        for each in findings:
            say(f"Repaired: {each.problem}" if each.repaired else each.problem)
        advice = "" if repair else " `lookalike check --repair` mends what it can."
        say(f"Problems left: {remaining}.{advice}" if remaining else "The collection is sound.")
    raise typer.Exit(1 if remaining else 0)


def _clean_up_when_stopped() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
