"""The command that lists copies, and clears them away."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.console import Json, open_collection, print_json, print_table, progress_bar, say
from app.errors import Invalid, NotFound, Refusal

if TYPE_CHECKING:
    from app.collection import Collection
    from app.images.duplicates.listing import Group

commands = typer.Typer()
Edited = Annotated[
    bool, typer.Option("--edited", help="List crops, bursts and other versions instead.")
]
Resolve = Annotated[
    bool,
    typer.Option(
        "--resolve",
        help="Keep the first image of each group, and take the others out of the collection. "
        "Uploads are erased, and scanned files stay on their disk.",
    ),
]
Keep = Annotated[
    list[int] | None, typer.Option(metavar="ID", help="Take only the group that keeps this image.")
]
Print0 = Annotated[
    bool,
    typer.Option(
        "--print0",
        help="Print the paths of the resolved copies that are still safe to delete, for xargs -0.",
    ),
]


@commands.command()
def duplicates(
    edited: Edited = False,
    resolve: Resolve = False,
    keep: Keep = None,
    print0: Print0 = False,
    json: Json = False,
) -> None:
    """List groups in which all but the first can be deleted with nothing lost."""
    if (resolve or print0) and (edited or json):
        raise Invalid("--resolve and --print0 do not go with --edited or --json.")
    if keep and not resolve:
        raise Invalid("--keep chooses the groups for --resolve.")
    collection = open_collection()
    if print0 and not resolve:
        return _print_leftovers(collection)
    from app.images.duplicates.find import find_duplicates
    from app.images.duplicates.listing import list_duplicates

    with progress_bar() as progress:
        found = find_duplicates(collection, progress, edited)
    page = list_duplicates(collection, edited=edited)
    if found.unchecked:
        cause = "their files are away, changed or unreadable"
        say(f"Images that were not compared, because {cause}: {found.unchecked:,}.", err=True)
    if resolve:
        all_well = _resolve(collection, page.items, set(keep or ()))
        if print0:
            _print_leftovers(collection)
        raise typer.Exit(0 if all_well else 1)
    if json:
        return print_json(page)
    if not page.items:
        among = " among the other images" if found.unchecked else ""
        return say(f"No {'edited versions' if edited else 'duplicates'}{among}.")
    _print_groups(page.items, edited)
    if not edited:
        _advise(page.items)
    return None


def _resolve(collection: "Collection", groups: list["Group"], keep: set[int]) -> bool:
    from app.images.duplicates.decisions import resolve_group

    if unknown := keep - {group.images[0].id for group in groups}:
        raise NotFound(
            f"No group has image {min(unknown)} as the one to keep. Nothing was changed."
        )
    groups = [group for group in groups if not keep or group.images[0].id in keep]
    all_well, deleted = True, 0
    with progress_bar() as progress:
        for number, group in enumerate(groups):
            progress(number / len(groups), "Resolving groups")
            kept, *copies = group.images
            try:
                deleted += resolve_group(collection, kept.id, [c.id for c in copies]).deleted
            except Refusal as error:
                say(f"Error in the group of {kept.name}: {error}", err=True)
                all_well = False
    advice = "`lookalike duplicates --print0` lists the files that you can delete."
    say(f"Copies taken out of the collection: {deleted:,}. {advice}", err=True)
    return all_well


def _print_leftovers(collection: "Collection") -> None:
    from app.images.duplicates.leftovers import leftover_copies

    copies, away = leftover_copies(collection)
    if away:
        say(f"Files that are gone, away or changed since the last scan: {away:,}.", err=True)
    for path in (each.path or b"" for each in copies):
        if sys.stdout.isatty():
            say(os.fsdecode(path))
        else:
            sys.stdout.buffer.write(path + b"\0")
    megabytes = sum(each.size for each in copies) / 1e6
    say(
        f"Resolved copies that are safe to delete: {len(copies):,} ({megabytes:,.1f} MB).", err=True
    )


def _advise(groups: list["Group"]) -> None:
    copies = [(each, group.images[0]) for group in groups for each in group.images[1:]]
    megabytes = sum(each.size for each, _ in copies) / 1e6
    say(f"Copies: {len(copies):,} ({megabytes:,.1f} MB). --resolve takes them out.", err=True)
    if own := sum(bool(each.metadata or {*each.labels} - {*kept.labels}) for each, kept in copies):
        advice = "To hand those on, resolve their groups before you delete the files."
        say(f"Copies with labels or metadata of their own: {own:,}. {advice}", err=True)


def _print_groups(groups: list["Group"], edited: bool) -> None:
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
        for number, group in enumerate(groups, 1)
        for each in group.images
    ]
    print_table(("group", "kind", "id", "pixels", "bytes", "advice", "differs", "file"), rows)
