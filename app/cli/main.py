"""The `lookalike` command."""

import sys

import typer

from app.cli import finding, keeping, serving, teaching

cli = typer.Typer(
    help="Search by image, in the categories that you teach it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (serving, finding, teaching, keeping):
    cli.add_typer(group.commands)


def main() -> None:
    try:
        cli()
    except Exception as error:
        from app.failures import explain

        if (known := explain(error)) is None:
            raise
        sys.exit(f"Error: {known[1]}")
