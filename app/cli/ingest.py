"""Commands that take folders in and out."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.console import (
    follow_settings,
    open_collection,
    progress_bar,
    say,
)

commands = typer.Typer()


@commands.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Folders or files.", readable=False)],
    labels: Annotated[
        Literal["folders"] | None, typer.Option(help="Label new images by their sub-folder.")
    ] = None,
) -> None:
    """Index pictures where they are. Run it again to pick up changes."""
    from app.errors import Invalid, Refusal
    from app.ingest.scan.run import scan

    collection = open_collection(create=True)
    all_well, usable, others, changes = True, 0, 0, 0
    for path in paths:
        try:
            with progress_bar() as progress:
                report = scan(collection, path, label_folders=bool(labels), progress=progress)
        except Refusal as error:
            say(f"Error: {error}", err=True)
            all_well = False
            continue
        for failure in report.failures:
            say(f"{failure.path}: {failure.reason}", err=True)
        counts = [f"{n} {name}" for name, n in vars(report).items() if isinstance(n, int) and n]
        say(f"{report.folder}: {', '.join(counts) or 'no files'}")
        usable += report.added + report.changed + report.moved + report.unchanged
        others += report.failed + report.skipped
        changes += report.added + report.changed + report.removed
    # After the scan, which may be what tells where the files to extract again have moved.
    follow_settings(collection)
    if changes:
        with progress_bar() as progress:
            collection.index.refresh(progress)
            collection.keypoints.refresh()
    if others and not usable:
        raise Invalid("None of the files is a picture that can be read.")
    raise typer.Exit(0 if all_well else 1)


@commands.command()
def forget(folder: Path) -> None:
    """Take a scanned folder out of the collection. Adding it again brings its labels back."""
    from app.ingest.scan import roots

    say(f"{roots.forget(open_collection(), folder)} images have left the results.")
