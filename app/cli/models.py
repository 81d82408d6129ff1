"""Commands for models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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

if TYPE_CHECKING:
    from app.models.registry import Estimate

commands = typer.Typer()
SCORED = {"model": "this model", "no_learning": "no learning"}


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
    classes = f"{len(version.classes)} class{'es' * (len(version.classes) > 1)}"
    say(f"Learned {classes} from {version.labelled} labelled images.")
    rows = [
        (each.label, each.labels, each.guessed, _estimate(each.precision), _estimate(each.recall))
        for each in version.per_class
    ]
    print_table(("class", "labels", "guesses", "precision", "recall"), rows)
    if wanting := [each.label for each in version.per_class if each.needs_labels]:
        say(f"More labels would help for: {', '.join(wanting)}.")
    scored = [(name, *_figures(outcome.scores[key])) for key, name in SCORED.items()]
    print_table(("on held-out labels", "accuracy", "mAP"), scored)
    if outcome.verdict:
        say(f"Against the model that was active: {outcome.verdict}.")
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
            each.verdict or "-",
        )
        for each in versions
    ]
    return print_table(
        ("id", "trained", "method", "labels", "accuracy", "mAP", "mAP untrained", "verdict"), rows
    )


@commands.command()
def activate(
    model: Annotated[int, typer.Argument(min=0, max=2**53, help="Its id; 0 for no model.")],
) -> None:
    """Search with another model version, such as an earlier one."""
    from app.models import registry
    from app.store.jobs import cancel_all

    collection = open_collection()
    cancel_all(collection.database, "activate")  # or an earlier wish would win by ending later
    with progress_bar() as progress:
        registry.activate(collection, model or None, progress)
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
    open_protocol: Annotated[
        bool, typer.Option("--open", help="Label three classes; the others are background.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the scores against the labels here.")
    ] = None,
    json: Json = False,
) -> None:
    """Measure our methods and their peers on labelled folders. The collection is not touched."""
    from app.admin.evaluate import evaluate_folder, figures_of, plotter
    from app.settings import Settings

    draw = plot and plotter(plot)
    counts = labels or ([2, 5, 10, 20] if plot else [10])
    with progress_bar() as progress:
        result = evaluate_folder(Settings(), folder, counts, seeds, method, open_protocol, progress)
    if json:
        print_json(result)
    else:
        say(f"{result.images} images in {result.classes} classes, {result.features}, {seeds} seeds")
        rows = [
            (r.method, r.labels_per_class, *map(_figure, figures_of(r).values()))
            for r in result.rows
        ]
        print_table(("method", "labels a class", *figures_of(result.rows[0])), rows)
    if draw:
        draw(result.rows)


def _estimate(found: "Estimate | None") -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})" if found else "-"


def _figures(scores: dict[str, Any] | None) -> list[str]:
    return [_figure((scores or {}).get(name)) for name in ("accuracy", "map")]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
