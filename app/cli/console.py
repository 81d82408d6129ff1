"""What the commands share: opening the collection, progress bars and printing."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from app.errors import Conflict
from app.logs import CONTROL
from app.logs import plain as plain
from app.progress import Progress, silent

if TYPE_CHECKING:
    from app.collection import Collection
    from app.images.queries import Image
    from app.store.filters import Filter

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_collection(*, create: bool = False) -> "Collection":
    from app.collection import Collection
    from app.settings import Settings

    return Collection(Settings(), create=create)


def follow_settings(collection: "Collection") -> None:
    """Bring the collection up to this release, and to the feature set that the settings ask for."""
    _fill_in(collection)
    from app.admin.status import pending_upgrade, wanted_features

    if not (features := wanted_features(collection)):
        return None
    from app.models.reextract import change_features

    try:
        with progress_bar() as progress:
            reason = change_features(collection, features, progress).reason
    except Conflict as error:
        if not pending_upgrade(collection):
            raise
        return say(f"The upgrade to {features} has to wait. {error}", err=True)
    unused = f" The model trained on them is not active. {reason}" if reason else ""
    return say(f"The collection now uses the features {features}.{unused}", err=True)


def _fill_in(collection: "Collection") -> None:
    """What the pictures of an earlier release lack."""
    from app.store.keypoints import count_awaiting
    from app.store.said import any_unread

    with collection.database.read() as connection:
        awaiting, unread = count_awaiting(connection), any_unread(connection)
    if awaiting:
        from app.ingest.keypoints import fill_keypoints

        with progress_bar() as progress:
            done = fill_keypoints(collection, progress)
        if done.waiting:
            say(f"{done.waiting} images cannot be matched yet. {done.reason or ''}", err=True)
    if unread:
        from app.ingest.metadata import fill_metadata

        with progress_bar() as progress:
            left = fill_metadata(collection, progress)
        if left.waiting:
            say(
                f"The dates and captions of {left.waiting} pictures have to wait. {left.reason}",
                err=True,
            )


def warn_of_unknown_classes(collection: "Collection", wanted: "Filter") -> None:
    from app.store.label_history import read_names
    from app.store.text import clean_labels

    if classes := clean_labels([*wanted.labels, *wanted.guesses, *wanted.not_labels]):
        with collection.database.read() as connection:
            for message in read_names(connection).unknown(classes):
                say(message, err=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda share, stage: bar.update(
            task, completed=share, description=escape(plain(stage))
        )


def say(text: str, *, err: bool = False) -> None:
    typer.echo(plain(text), err=err)


def print_json(value: object) -> None:
    from pydantic_core import to_json

    text = to_json(value, indent=2).decode()  # which leaves DEL and the C1 controls as they are
    typer.echo(CONTROL.sub(lambda m: m[0] if m[0] == "\n" else f"\\u{ord(m[0]):04x}", text))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wraps or shortens a cell, so that paths can be copied and piped."""
    lines = [list(header), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def places_of(collection: "Collection", images: Sequence["Image"]) -> dict[int, str]:
    from app.store.listings import read_sources

    with collection.database.read() as connection:
        sources = read_sources(connection, [each.id for each in images])
    return {each.id: each.name for each in images} | {i: s.place for i, s in sources.items()}
