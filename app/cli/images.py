"""The command that lists images, for reading or for a pipe."""

import os
import sys
from typing import Annotated, Any, Literal

import typer

from app.cli.console import Json, open_collection, plain, print_json, say, warn_of_unknown_classes

commands = typer.Typer()


def _option(meaning: str, *names: str) -> Any:
    return typer.Option(*names, help=meaning, show_default=False)


@commands.command("list")
def list_images(
    label: Annotated[list[str] | None, _option("With this label.")] = None,
    guess: Annotated[list[str] | None, _option("Guessed to be of this class.")] = None,
    not_label: Annotated[list[str] | None, _option("Marked as not of this class.")] = None,
    labelled: Annotated[
        bool | None, _option("With a label, or not.", "--labelled/--unlabelled")
    ] = None,
    guessed: Annotated[bool | None, _option("With a guess, or not.", "--guessed/--unknown")] = None,
    decided: Annotated[
        bool | None, _option("Labelled or put in no class, or neither.", "--decided/--undecided")
    ] = None,
    skipped: Annotated[bool | None, _option("Skipped in Teach, or not.")] = None,
    folder: Annotated[list[str] | None, _option("In this sub-folder of an added folder.")] = None,
    name: Annotated[str | None, _option("With this text in its file's name.")] = None,
    key: Annotated[list[str] | None, _option("With this key.")] = None,
    where: Annotated[list[str] | None, _option("Metadata, such as 'price<=20'.")] = None,
    q: Annotated[str | None, _option("With all these words.", "--words", "--q", "-q")] = None,
    taken_from: Annotated[str | None, _option("Taken on this ISO date or later.")] = None,
    taken_to: Annotated[str | None, _option("Taken on this ISO date or earlier.")] = None,
    order: Annotated[
        Literal["newest", "oldest", "mixed", "probability", "taken", "taken_oldest"] | None,
        _option("The oldest come first, unless --probability-of is given."),
    ] = None,
    probability_of: Annotated[str | None, _option("The likeliest of this class first.")] = None,
    limit: Annotated[int | None, typer.Option(min=0, help="At most so many.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="Pass over so many.")] = 0,
    count: Annotated[bool, _option("Only say how many match.", "--count")] = False,
    ids: Annotated[bool, _option("Print ids in place of paths.", "--ids")] = False,
    null: Annotated[
        bool, _option("End each path with a NUL, for xargs -0.", "--null", "-0")
    ] = False,
    json: Json = False,
) -> None:
    """Print the path of each image that matches, one a line."""
    from app.images.listing import select_in_order
    from app.images.queries import read_details
    from app.store.database import chunks, read_state
    from app.store.filters import Filter
    from app.store.listings import read_sources

    names = {"label": label, "guess": guess, "not_label": not_label, "folder": folder, "key": key}
    states = {"labelled": labelled, "guessed": guessed, "decided": decided, "skipped": skipped}
    dates = {"taken_from": taken_from, "taken_to": taken_to}
    wanted = Filter.parse(**names, **states, **dates, name=name, where=where, q=q)
    collection, order = open_collection(), order or ("probability" if probability_of else "oldest")
    warn_of_unknown_classes(collection, wanted)
    with collection.database.read() as connection:
        state = read_state(connection)
        every, scores = select_in_order(
            collection, connection, state, wanted, order, probability_of
        )
        page = every[offset:][:limit].tolist()
        if count:
            return say(str(len(every)))
        if json:
            found = read_details(collection, connection, page).values()
            items = [
                vars(e) | {"probability": scores if scores is None else float(scores[e.id])}
                for e in found
            ]
            return print_json({"items": items, "total": len(every)})
        for chunk in chunks(page):
            sources = read_sources(connection, chunk)
            # An upload has no path, and its name, which the sender chose, must not pass for one.
            lines = [
                b"%d" % i if ids else sources[i].path or f"upload:{i}:{sources[i].name}".encode()
                for i in chunk
                if i in sources
            ]
            _write(lines, null)
    return None


def _write(lines: list[bytes], null: bool) -> None:
    """A pipe gets paths as the file system spells them, but never one that reads as two."""
    if not null:
        shown = sys.stdout.isatty()
        lines = [plain(os.fsdecode(e)).encode() if shown or b"\n" in e else e for e in lines]
    end = b"\0" if null else b"\n"
    sys.stdout.buffer.write(b"".join(line + end for line in lines))
