"""The command that classifies pictures without adding them."""

import csv
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.console import Json, open_collection, print_json, print_table, say
from app.errors import Invalid, NotFound

if TYPE_CHECKING:
    from app.models.classify import Classification, NewPicture
    from app.settings import Settings

commands = typer.Typer()


@commands.command()
def classify(
    paths: Annotated[list[Path], typer.Argument(help="Folders or files.", readable=False)],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every class.")] = False,
    json: Json = False,
) -> None:
    """Guess the classes of new pictures, without adding them."""
    from threadpoolctl import threadpool_limits

    from app.models.classify import Classifier

    if as_csv and json:
        raise Invalid("Choose --csv or --json.")
    classifier = Classifier(collection := open_collection())
    pictures = [each for path in paths for each in _pictures(path, collection.settings)]
    with threadpool_limits(1):  # there is a thread for each core already
        results = list(classifier.classify(pictures))
    good = [each for each in results if not each.error]
    for each in results:
        if each.error:
            say(f"{each.name}: {each.error}", err=True)
    if json:
        print_json({"model": classifier.model_id, "items": results})
    elif as_csv:
        _print_csv(good, sorted(classifier.classes))
    elif good:
        rows = [
            (
                ", ".join(e.labels) or "-",
                f"{max(e.probabilities.values()):.3f}",
                f"{e.novelty:.3f}",
                e.name,
            )
            for e in good
        ]
        print_table(("labels", "probability", "novelty", "file"), rows)
    if not good:
        raise Invalid("None of the files is a picture that can be read.")


def _pictures(path: Path, settings: "Settings") -> Iterator["NewPicture"]:
    from app.ingest.scan.read import read_file
    from app.ingest.scan.roots import resolved
    from app.ingest.scan.walk import walk
    from app.models.classify import NewPicture
    from app.store.text import readable

    def read(file: bytes, problem: str | None) -> bytes | None:
        found = None if problem else read_file(settings.max_file_mb, file)
        if found and found.digest:
            return found.data
        if cause := problem or (found and found.problem) or (file == top and "it is no picture"):
            raise Invalid(cause)
        return None

    if not os.path.exists(top := resolved(path)):
        raise NotFound(f"{path} does not exist.")
    listing = walk(top, resolved(settings.data_dir), None)
    for file in sorted({*listing.stamps, *listing.problems}):
        name = readable(os.fsencode(path) + file[len(top.rstrip(b"/")) :])
        yield NewPicture(name, partial(read, file, listing.problems.get(file)))


def _print_csv(results: list["Classification"], classes: list[str]) -> None:
    from app.labels.spreadsheet.cells import escaped

    writer = csv.writer(sys.stdout)
    writer.writerow(["image", "guess", "guesses", "novelty", *(f"p_{name}" for name in classes)])
    for each in results:
        texts = map(escaped, (each.name, each.label or "", "; ".join(each.labels)))
        numbers = each.novelty, *(each.probabilities[name] for name in classes)
        writer.writerow([*texts, *(f"{number:.4f}" for number in numbers)])
