"""The command that lists copies."""

from typing import Annotated

import typer

from app.cli.console import Json, open_collection, print_json, print_table, progress_bar, say

commands = typer.Typer()
Edited = Annotated[
    bool, typer.Option("--edited", help="List crops, bursts and other versions instead.")
]


@commands.command()
def duplicates(edited: Edited = False, json: Json = False) -> None:
    """List groups in which all but the first can be deleted with nothing lost."""
    from app.images.duplicates.find import find_duplicates
    from app.images.duplicates.listing import list_duplicates

    collection = open_collection()
    with progress_bar() as progress:
        found = find_duplicates(collection, progress, edited)
    page = list_duplicates(collection, edited=edited)
    if found.unchecked:
        cause = "their files are away, changed or unreadable"
        say(f"{found.unchecked:,} images were not compared: {cause}.", err=True)
    if json:
        return print_json(page)
    if not page.items:
        return say("No edited versions." if edited else "No duplicates.")
    if described := sum(
        bool(each.metadata or {*each.labels} - {*group.images[0].labels})
        for group in page.items
        for each in group.images
        if each.keep is False
    ):
        advice = "To hand those on, resolve their groups on the page before you delete the files."
        say(f"Copies with labels or metadata of their own: {described:,}. {advice}", err=True)
    rows = [
        (
            number,
            "edited" if edited else "exact" if group.exact else "near",
            each.id,
            f"{each.width}x{each.height}",
            each.size,
            "-" if edited else "keep" if each.keep else "erase" if each.erases_upload else "delete",
            ",".join(each.differences) or "-",
            each.path or each.name,
        )
        for number, group in enumerate(page.items, 1)
        for each in group.images
    ]
    return print_table(
        ("group", "kind", "id", "pixels", "bytes", "advice", "differs", "file"), rows
    )
