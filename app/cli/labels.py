"""Commands that read and write spreadsheets of labels."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from app.cli.console import Json, open_collection, print_json, say

commands = typer.Typer()


@commands.command()
def label(
    file: Annotated[Path, typer.Argument(help="CSV with the columns image and label.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    json: Json = False,
) -> None:
    """Label images from a spreadsheet."""
    from app.labels.spreadsheet.importer import import_labels

    report = import_labels(open_collection(), file.read_bytes(), dry_run=dry_run)
    problems = sorted(report.unmatched + report.ambiguous, key=lambda problem: problem.line)
    if json:
        print_json(report)
    else:
        for problem in problems:
            say(f"Line {problem.line}, {problem.image}: {problem.reason}", err=True)
        for spellings in report.alike:
            say(f"These count as different classes: {', '.join(spellings)}", err=True)
        say(
            f"{report.changed} {'would be ' * dry_run}labelled, {report.unchanged} unchanged, "
            f"{len(report.unmatched)} unmatched, {len(report.ambiguous)} ambiguous."
        )
    raise typer.Exit(1 if problems and not report.changed + report.unchanged else 0)


@commands.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Standard output if left out.")] = None,
) -> None:
    """Write every image with its label and the model's guess as CSV."""
    from app.labels.spreadsheet.export import export_csv

    collection = open_collection()
    with file.open("wb") if file else nullcontext(sys.stdout.buffer) as output:
        output.writelines(export_csv(collection))
