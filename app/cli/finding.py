"""Commands that put pictures in and find them."""

from collections.abc import Sequence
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
    from app.images.queries import Image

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

    collection = open_collection()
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
    if others and not usable:
        raise Invalid("None of the files is a picture that can be read.")
    raise typer.Exit(0 if all_well else 1)


@commands.command()
def forget(folder: Path) -> None:
    """Take a scanned folder out of the collection. Adding it again brings its labels back."""
    from app.ingest.scan import roots

    say(f"{roots.forget(open_collection(), folder)} images have left the results.")


@commands.command()
def search(
    image: Annotated[Path | None, typer.Argument(help="The picture to search by.")] = None,
    k: Annotated[int, typer.Option("-k", min=1, max=1000, help="How many results.")] = 20,
    positive: Annotated[
        list[int] | None, typer.Option(min=0, max=2**53, help="More like this id.")
    ] = None,
    negative: Annotated[
        list[int] | None, typer.Option(min=0, max=2**53, help="Less like this id.")
    ] = None,
    mode: Annotated[
        Literal["auto", "appearance"], typer.Option(help="Use the model, or not.")
    ] = "auto",
    crop: Annotated[str | None, typer.Option(help="left,top,right,bottom from 0 to 1.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="Only with this label.")] = None,
    folder: Annotated[
        str | None, typer.Option(help="Only in this sub-folder of an added folder.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(help="Metadata, such as 'price<=20'.")] = None,
    group_by: Annotated[
        str | None, typer.Option(help="One result for each value of this field.")
    ] = None,
    min_score: Annotated[float | None, typer.Option(help="Stop below this score.")] = None,
    json: Json = False,
) -> None:
    """Find the images most like a picture, or like marked images."""
    from app.search import query as searching
    from app.store.filters import Comparison, Filter

    query = searching.Query(
        picture=image.read_bytes if image else None,
        crop=searching.parse_crop(crop),
        positive=positive or (),
        negative=negative or (),
        mode=mode,
        filter=Filter(
            tuple(label or ()), folder=folder, where=tuple(map(Comparison.parse, where or ()))
        ),
        group_by=group_by,
        min_score=min_score,
        k=k,
    )
    answer = searching.search(collection := open_collection(), query)
    if json:
        return print_json(answer)
    if answer.prediction:
        say(f"Looks like {answer.prediction.label} ({answer.prediction.probability:.0%}).")
    places = _places(collection, answer.results)
    rows = [
        (f"{r.score:.3f}", r.id, r.label or (r.guess and f"{r.guess.label}?"), places[r.id])
        for r in answer.results
    ]
    return print_table(("score", "id", "label", "file"), rows) if rows else say("No images match.")


@commands.command()
def duplicates(json: Json = False) -> None:
    """List groups of exact and near duplicates, the best copy first."""
    from app.images.duplicates import find_duplicates, list_duplicates

    collection = open_collection()
    with progress_bar() as progress:
        find_duplicates(collection, progress)
    page = list_duplicates(collection)
    if json:
        return print_json(page)
    places = _places(collection, [each for group in page.items for each in group.images])
    rows = [
        (
            number,
            "exact" if group.exact else "near",
            each.id,
            f"{each.width}x{each.height}",
            places[each.id],
        )
        for number, group in enumerate(page.items, 1)
        for each in group.images
    ]
    return (
        print_table(("group", "kind", "id", "pixels", "file"), rows)
        if rows
        else say("No duplicates.")
    )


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
    say(
        f"Features:  {now.features}"
        + (f", to become {now.wanted_features}" if now.wanted_features else "")
    )
    for folder in now.folders:
        say(f"Folder:    {folder}")
    return say(f"Data:      {collection.settings.data_dir}")


def _places(collection: "Collection", images: Sequence["Image"]) -> dict[int, str]:
    from app.images.files import read_sources

    with collection.database.read() as connection:
        sources = read_sources(connection, [each.id for each in images])
    return {each.id: each.name for each in images} | {i: s.place for i, s in sources.items()}
