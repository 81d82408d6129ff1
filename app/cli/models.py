"""Commands for models."""

from pathlib import Path
from typing import Annotated, Any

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
from learning.methods import Method

commands = typer.Typer()
SCORED = {"model": "this model", "active": "the active model", "no_learning": "no learning"}


@commands.command()
def train(
    method: Annotated[Method, typer.Option(help="How to learn.")] = "cfs-em",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Same seed, same model.")] = 0,
    json: Json = False,
) -> None:
    """Learn from the labels. The model becomes active unless it is clearly worse."""
    from app.models.registry import get_version
    from app.models.train import retrain

    collection = open_collection()
    follow_settings(collection)
    with progress_bar() as progress:
        outcome = retrain(collection, method, seed, progress)
    if json:
        return print_json(outcome)
    version = get_version(collection, outcome.model)
    rows = [
        (name, *_figures(outcome.scores[key]))
        for key, name in SCORED.items()
        if outcome.scores[key]
    ]
    say(f"Learned {len(version.classes)} classes from {version.labelled} labels.")
    print_table(("on held-out labels", "accuracy", "mAP"), rows)
    if outcome.reason:
        say(f"Model {outcome.model} is kept but not active. {outcome.reason}")
        return say(f"To use it anyway: lookalike activate {outcome.model}")
    return say(f"Model {outcome.model} is active.")


@commands.command()
def models(json: Json = False) -> None:
    """List the model versions with their held-out scores."""
    from app.models.registry import list_versions

    versions = list_versions(open_collection())
    if json:
        return print_json({"items": versions})
    rows = [
        (
            f"{each.id}{' (active)' * each.active}",
            f"{each.created_at.astimezone():%Y-%m-%d %H:%M}",
            each.method,
            each.labelled,
            *_figures(each.scores["model"]),
            _figures(each.scores["no_learning"])[1],
        )
        for each in versions
    ]
    return print_table(
        ("id", "trained", "method", "labels", "accuracy", "mAP", "mAP untrained"), rows
    )


@commands.command()
def activate(
    model: Annotated[int, typer.Argument(min=0, max=2**53, help="Its id; 0 for no model.")],
) -> None:
    """Search with another model version, such as an earlier one."""
    from app.models import registry

    with progress_bar() as progress:
        registry.activate(open_collection(), model or None, progress)
    say(f"Model {model} is active." if model else "Searching by appearance.")


@commands.command()
def evaluate(
    folder: Annotated[Path, typer.Argument(help="One sub-folder for each class.")],
    labels: Annotated[
        list[int] | None,
        typer.Option(min=2, help="Labels a class; may be repeated.", show_default="10"),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many random splits to average.")] = 5,
    method: Annotated[list[str] | None, typer.Option(help="Only this method or peer.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the scores against the labels here.")
    ] = None,
    json: Json = False,
) -> None:
    """Measure our methods and their peers on labelled folders. The collection is not touched."""
    from app.admin.evaluate import evaluate_folder, plotter
    from app.settings import Settings

    draw = plot and plotter(plot)
    counts = labels or ([2, 5, 10, 20] if plot else [10])
    with progress_bar() as progress:
        result = evaluate_folder(Settings(), folder, counts, seeds, method, progress)
    if json:
        print_json(result)
    else:
        say(f"{result.images} images in {result.classes} classes, {result.features}, {seeds} seeds")
        rows = [
            (
                r.method,
                r.labels_per_class,
                *(_figure(x) for x in (r.accuracy, r.precision_at_20, r.map)),
            )
            for r in result.rows
        ]
        print_table(("method", "labels a class", "accuracy", "precision at 20", "mAP"), rows)
    if draw:
        draw(result.rows)


def _figures(scores: dict[str, Any] | None) -> list[str]:
    return [_figure((scores or {}).get(name)) for name in ("accuracy", "map")]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
