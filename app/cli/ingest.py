"""Commands that take folders in and out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.console import (
    Json,
    follow_settings,
    open_collection,
    print_json,
    print_table,
    progress_bar,
    say,
)

if TYPE_CHECKING:
    from app.collection import Collection
    from app.ingest.scan.run import ScanReport

commands = typer.Typer()


@commands.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Folders or files.", readable=False)],
    labels: Annotated[
        Literal["folders"] | None,
        typer.Option(help="Label the unlabelled images by their folders."),
    ] = None,
) -> None:
    """Index pictures where they are. Run it again to pick up changes."""
    _add(open_collection(create=True), paths, label_folders=bool(labels))


@commands.command()
def forget(folder: Path) -> None:
    """Take a scanned folder out of the collection. Adding it by name brings its labels back."""
    from app.ingest.scan import left_out

    say(f"Images that have left the results: {left_out.forget(open_collection(), folder):,}.")


@commands.command("left-out")
def list_left_out(
    restore: Annotated[
        list[Path] | None, typer.Option(help="Take in again all that is at or below this path.")
    ] = None,
    restore_all: Annotated[bool, typer.Option("--restore-all", help="Take in all of it.")] = False,
    json: Json = False,
) -> None:
    """List the forgotten folders and the deleted images' files, or take them in again."""
    from app.errors import NotFound
    from app.ingest.scan import left_out

    collection = open_collection()
    if restore or restore_all:
        count, places = left_out.restore(
            collection, None if restore_all else [*map(str, restore or ())]
        )
        if not count and not restore_all:
            raise NotFound("Nothing is left out there.")
        say(f"Files and folders that are no longer left out: {count:,}.")
        _add(collection, places, label_folders=False)
    elif json:
        print_json(left_out.list_left_out(collection))
    else:
        print_table(("why", "path"), [(e.why, e.path) for e in left_out.list_left_out(collection)])


@commands.command()
def skipped(
    kind: Annotated[str | None, typer.Option(help="Such as video, or failed.")] = None,
    json: Json = False,
) -> None:
    """List the files that gave no picture at their last scan."""
    from app.ingest.scan.left_out import list_skipped

    page = list_skipped(open_collection(), kind)
    if json:
        print_json(page)
    else:
        print_table(("kind", "path", "reason"), [(e.kind, e.path, e.reason) for e in page.items])


@commands.command()
def ignore(
    patterns: Annotated[list[str] | None, typer.Argument(help="In gitignore's syntax.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove these patterns.")] = False,
) -> None:
    """Add patterns for the files that later scans pass over, and list them all."""
    from app.errors import NotFound
    from app.ingest.scan.ignore import change_patterns, list_patterns
    from app.store.text import composed

    given = [*dict.fromkeys(map(composed, patterns or ()))]

    def change(stored: list[str]) -> list[str]:
        if remove and (unknown := set(given) - set(stored)):
            raise NotFound(f"There is no pattern {min(unknown)!r}.")
        return [each for each in stored if each not in given] + ([] if remove else given)

    # Patterns are often set before the first scan.
    collection = open_collection(create=bool(given) and not remove)
    for pattern in change_patterns(collection, change) if given else list_patterns(collection):
        say(pattern)


def _add(collection: "Collection", paths: Sequence[Path | bytes], *, label_folders: bool) -> None:
    from app.errors import Invalid, Refusal
    from app.ingest.scan.run import scan

    all_well, usable, others, changes = True, 0, 0, 0
    for path in paths:
        try:
            with progress_bar() as progress:
                report = scan(
                    collection,
                    path,
                    label_folders=label_folders,
                    progress=progress,
                    on_stop=_show_stopped,
                )
        except Refusal as error:
            say(f"Error: {error}", err=True)
            all_well = False
            continue
        _show(report)
        usable += report.added + report.changed + report.moved + report.unchanged + report.left_out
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


def _show(report: "ScanReport") -> None:
    for failure in report.failures:
        say(f"{failure.path}: {failure.reason}", err=True)
    counts = {k.replace("_", " "): n for k, n in vars(report).items() if isinstance(n, int) and n}
    say(f"{report.folder}: {_listed(counts) or 'no files'}")
    if report.skipped_kinds:
        say(f"Skipped: {_listed(report.skipped_kinds)}. `lookalike skipped` lists them.")
    if report.labels:
        say("Labelled: " + ", ".join(f"{name} ({n})" for name, n in sorted(report.labels.items())))


def _show_stopped(report: "ScanReport") -> None:
    if report.remaining:
        _show(report)
        say("The scan stopped early. Add the folder again to go on.", err=True)


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
