"""The command that lists copies."""

import typer

from app.cli.console import (
    Json,
    open_collection,
    places_of,
    print_json,
    print_table,
    progress_bar,
    say,
)

commands = typer.Typer()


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
    places = places_of(collection, [each for group in page.items for each in group.images])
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
