"""The command that teaches classes by their names."""

from typing import Annotated

import typer

from app.cli.console import follow_settings, open_collection, say
from app.cli.models import train

commands = typer.Typer()


@commands.command()
def teach(
    names: Annotated[list[str] | None, typer.Argument(help="What the classes show.")] = None,
    remove: Annotated[
        list[str] | None, typer.Option(help="Stop teaching this one by name.")
    ] = None,
) -> None:
    """Train a model from class names, with no labelling. Alone, it lists the names."""
    from app.labels.names import is_untaught, list_names, set_names
    from app.models.registry import activate

    collection = open_collection()
    if not names and not remove:
        for name in list_names(collection):
            say(name)
        return
    follow_settings(collection)
    set_names(collection, names or (), remove or ())
    if is_untaught(collection):
        activate(collection, None)
        say("Nothing is left to learn from, so search goes by appearance alone.")
    else:
        train()
