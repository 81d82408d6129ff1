"""Commands for labels and classes."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.console import Json, open_collection, places_of, print_json, print_table, say
from app.errors import Invalid

commands = typer.Typer()
SHOWN_OVERWRITES = 20  # once it is done; a dry run shows all


@commands.command()
def label(
    file: Annotated[Path, typer.Argument(help="CSV, .xlsx or .ods with columns image and label.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    image_column: Annotated[str | None, typer.Option(help="The images' column.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The labels' column.")] = None,
    separator: Annotated[str | None, typer.Option(help="Between the labels in a cell.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    match: Annotated[
        Literal["name", "id"] | None, typer.Option(help="What the images' column holds.")
    ] = None,
    metadata: Annotated[
        bool, typer.Option("--metadata", help="Store the other columns as metadata.")
    ] = False,
    json: Json = False,
) -> None:
    """Label images from a spreadsheet."""
    from app.labels.spreadsheet.columns import Layout
    from app.labels.spreadsheet.importer import import_labels

    layout = Layout(image_column, label_column, separator, sheet, match, metadata)
    with file.open("rb") as opened:
        source = opened if opened.seekable() else io.BytesIO(opened.read())
        report = import_labels(open_collection(), source, layout, dry_run=dry_run)
    if json:
        print_json(report)
    else:
        for problem in sorted(report.unmatched + report.ambiguous, key=lambda each: each.line):
            say(f"Line {problem.line}, {problem.image}: {problem.reason}", err=True)
        for old, new in report.renamed.items():
            say(f"The sheet's {old!r} counts as {new!r}, to which it was renamed.", err=True)
        for spellings in report.alike:
            say(f"These count as different classes: {', '.join(spellings)}", err=True)
        for each in report.overwritten[: None if dry_run else SHOWN_OVERWRITES]:
            say(f"Line {each.line}, {each.image}: {', '.join(each.old)} -> {', '.join(each.new)}")
        unlisted = report.left_out - len(report.unmatched) - len(report.ambiguous)
        say(
            f"{report.changed} {'would be ' * dry_run}{'changed' if metadata else 'labelled'}, "
            f"{report.unchanged} unchanged, {len(report.unmatched)} unmatched, "
            f"{len(report.ambiguous)} ambiguous{f', {unlisted} more left out' * bool(unlisted)}."
            + f" Images that lose a label: {report.overwrites}." * bool(report.overwrites)
            + " The rows were matched by Lookalike's own ids." * (report.matched_by == "id")
        )
    raise typer.Exit(1 if report.left_out and not report.changed + report.unchanged else 0)


@commands.command()
def mark(
    images: Annotated[list[str], typer.Argument(help="Their ids, paths, names or keys.")],
    label: Annotated[list[str] | None, typer.Option(help="Add this label.")] = None,
    not_label: Annotated[list[str] | None, typer.Option("--not", help="Not this class.")] = None,
    none: Annotated[bool, typer.Option("--none", help="None of the classes.")] = False,
    confirm: Annotated[bool, typer.Option("--confirm", help="Its labels are right.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Do not suggest it.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="First forget what was said.")] = False,
) -> None:
    """Say what images are, or are not."""
    from app.images.edit import patch_images
    from app.labels.mark import class_names, image_ids

    with (collection := open_collection()).database.read() as connection:
        ids = image_ids(connection, images)
        label, not_label, notes = class_names(connection, label or (), not_label or ())
    flags = {"no_class": none, "confirmed": confirm, "skipped": skip}
    prefix = "" if clear else "add_"
    said = {f"{prefix}labels": label, f"{prefix}not_labels": not_label, **flags}
    if not (patch := {name: value for name, value in said.items() if value or clear}):
        raise Invalid("Give --label, --not, --none, --confirm, --skip or --clear.")
    for note in notes:
        say(note, err=True)
    outcomes = patch_images(collection, [{"id": each, **patch} for each in ids])
    for error in (errors := dict.fromkeys(each.error for each in outcomes if each.error)):
        say(f"Error: {error}", err=True)
    say(f"{sum(each.status == 'updated' for each in outcomes)} of {len(ids)} images changed.")
    raise typer.Exit(1 if errors else 0)


@commands.command()
def classes(json: Json = False) -> None:
    """List the classes, with how many images are labelled and guessed as each."""
    from app.images.listing import count_unknown
    from app.images.queries import count_by, list_classes

    collection = open_collection()
    labelled = {each.name: each.count for each in list_classes(collection, "label")}
    guessed = {each.name: each.count for each in count_by(collection, "guess")}
    names = sorted(labelled | guessed, key=str.casefold)
    rows = [(labelled.get(name, 0), guessed.get(name, 0), name) for name in names]
    header, unknown = ("labelled", "guessed", "name"), count_unknown(collection)
    if json:
        items = [dict(zip(header, row, strict=True)) for row in rows]
        return print_json({"items": items, "unknown": unknown})
    print_table(header, rows)
    return None if unknown is None else say(f"Images of no known class: {unknown}")


@commands.command()
def keywords(
    label: Annotated[list[str] | None, typer.Option(help="Make this keyword a label.")] = None,
    label_all: Annotated[bool, typer.Option("--label-all", help="Make them all labels.")] = False,
    json: Json = False,
) -> None:
    """List the keywords that the files carry, or turn some into labels."""
    from app.labels.keywords import label_by_keywords, list_keywords

    if label or label_all:
        outcomes = label_by_keywords(open_collection(), None if label_all else label)
        return say(f"Images labelled: {sum(each.status == 'updated' for each in outcomes)}.")
    found = list_keywords(open_collection())
    if json:
        return print_json({"items": found})
    return print_table(("images", "keyword"), [(each.count, each.name) for each in found])


@commands.command()
def rename(old: str, new: str) -> None:
    """Rename a class. If the new name is in use, the two are merged."""
    from app.labels.edit import rename_class

    count = rename_class(open_collection(), old, new)
    say(f"{old} is now {new}. Labelled images affected: {count}.")


@commands.command()
def suggest(
    limit: Annotated[int, typer.Option(min=1, max=200, help="How many images.")] = 20,
    seek: Annotated[str | None, typer.Option(help="Look for more of this class.")] = None,
    doubtful: Annotated[
        bool, typer.Option("--doubtful", help="List the labels most likely to be wrong.")
    ] = False,
    json: Json = False,
) -> None:
    """List the images most worth labelling next."""
    from app.labels.suggestions import likely_wrong, next_to_label

    collection = open_collection()
    images = (
        likely_wrong(collection, limit) if doubtful else next_to_label(collection, limit, (), seek)
    )
    if json:
        return print_json({"items": images})
    places = places_of(collection, images)
    guesses = [getattr(each, "likely", each.guess) for each in images]
    rows = [
        (each.id, ", ".join(each.labels), guess and f"{guess.label}?", places[each.id])
        for each, guess in zip(images, guesses, strict=True)
    ]
    return print_table(("id", "labels", "guess", "file"), rows) if rows else say("There are none.")


@commands.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Standard output if left out.")] = None,
    kind: Annotated[
        Literal["csv", "parquet"] | None,
        typer.Option("--format", help="By default, Parquet for a file that ends in .parquet."),
    ] = None,
) -> None:
    """Write every image with its labels and the model's guesses."""
    from app.labels.spreadsheet.export import export_csv

    collection, suffix = open_collection(), file.suffix.lower() if file else ""
    if not kind and suffix in (".xlsx", ".xls", ".ods"):
        raise Invalid(f"An export is CSV or Parquet, and spreadsheets open CSV: not {suffix}.")
    with file.open("wb") if file else nullcontext(sys.stdout.buffer) as output:
        if kind == "parquet" or (not kind and suffix in (".parquet", ".pq")):
            from app.labels.spreadsheet.parquet import export_parquet

            export_parquet(collection, output)
        else:
            output.writelines(export_csv(collection))
