"""The command that finds pictures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.console import (
    Json,
    open_collection,
    places_of,
    print_json,
    print_table,
    say,
    warn_of_unknown_classes,
)

if TYPE_CHECKING:
    from app.search.query import Result

LEAST_TURN = 3  # degrees
commands = typer.Typer()


@commands.command()
def search(
    image: Annotated[Path | None, typer.Argument(help="The picture to search by.")] = None,
    image_key: Annotated[
        str | None, typer.Option(help="Search by the stored image with this key.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Words for what the pictures show.")] = None,
    k: Annotated[int, typer.Option("-k", min=1, max=1000, help="How many results.")] = 20,
    positive: Annotated[
        list[int] | None, typer.Option(min=0, max=2**53, help="More like this id.")
    ] = None,
    negative: Annotated[
        list[int] | None, typer.Option(min=0, max=2**53, help="Less like this id.")
    ] = None,
    mode: Annotated[
        Literal["auto", "appearance", "match"],
        typer.Option(help="`appearance` ignores the model; `match` lists only matches."),
    ] = "auto",
    match: Annotated[bool, typer.Option(help="Put the same picture or object first.")] = True,
    crop: Annotated[str | None, typer.Option(help="left,top,right,bottom from 0 to 1.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="Only with this label.")] = None,
    guess: Annotated[list[str] | None, typer.Option(help="Only with this guess.")] = None,
    key: Annotated[list[str] | None, typer.Option(help="Only the image with this key.")] = None,
    folder: Annotated[
        list[str] | None, typer.Option(help="Only in this sub-folder of an added folder.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Only with this in the file's name.")] = None,
    where: Annotated[list[str] | None, typer.Option(help="Metadata, such as 'price<=20'.")] = None,
    words: Annotated[
        str | None, typer.Option("--words", "-q", help="Only with these in a name or a caption.")
    ] = None,
    taken_from: Annotated[str | None, typer.Option(help="Taken on this ISO date or later.")] = None,
    taken_to: Annotated[str | None, typer.Option(help="Taken on this ISO date or earlier.")] = None,
    group_by: Annotated[
        str | None, typer.Option(help="One result for each value of this field.")
    ] = None,
    exclude_same: Annotated[
        str | None, typer.Option(help="Leave out what shares this field with the stored image.")
    ] = None,
    min_score: Annotated[float | None, typer.Option(help="Stop below this score.")] = None,
    json: Json = False,
) -> None:
    """Find the images most like a picture, words or marked images."""
    from app.images.queries import id_of_key
    from app.search import query as searching
    from app.search.words import search_with_words
    from app.store.filters import Filter

    collection = open_collection()
    query = searching.Query(
        picture=image.read_bytes if image else None,
        image=None if image_key is None else id_of_key(collection, image_key),
        text=text,
        crop=searching.parse_crop(crop),
        positive=positive or (),
        negative=negative or (),
        mode=mode,
        match=match,
        filter=Filter.parse(
            label=label,
            guess=guess,
            key=key,
            folder=folder,
            name=name,
            where=where,
            q=words,
            taken_from=taken_from,
            taken_to=taken_to,
        ),
        group_by=group_by,
        exclude_same=exclude_same,
        min_score=min_score,
        k=k,
    )
    warn_of_unknown_classes(collection, query.filter)
    answer = search_with_words(collection, query)
    if json:
        return print_json(answer)
    if answer.warning:
        say(answer.warning, err=True)
    if answer.prediction:
        say(f"Looks like {answer.prediction.label} ({answer.prediction.probability:.0%}).")
    if waiting := answer.awaiting_keypoints:
        say(f"{waiting} images cannot be matched until `add` or `serve` has run.", err=True)
    if waiting := answer.awaiting_words:
        say(f"{waiting} images cannot be found by what they show yet.", err=True)
    if not answer.results:
        return say("No images match.")
    if answer.matching and not answer.results[0].match:
        say("No image shows this very picture or object. These look like it:", err=True)
    places = places_of(collection, answer.results)
    columns: dict[str, list[object]] = {
        "score": [f"{r.score:.3f}" for r in answer.results],
        "id": [r.id for r in answer.results],
        "label": [r.label or (r.guess and f"{r.guess.label}?") for r in answer.results],
        "match": [_mark(r) for r in answer.results],
        "key": [r.key for r in answer.results],
        "file": [places[r.id] for r in answer.results],
    }
    for heading in ("match", "key"):
        if not any(columns[heading]):
            del columns[heading]
    return print_table(list(columns), zip(*columns.values(), strict=True))


def _mark(result: "Result") -> str:
    if not (match := result.match):
        return ""
    turned = [f"turned {match.rotation}°"] * (abs(match.rotation) >= LEAST_TURN)
    return ", ".join(["match", *["mirrored"] * match.mirrored, *turned])
