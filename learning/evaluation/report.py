"""Held-out scores of a new model beside no learning and the active model, and the verdict."""

from typing import Any, NamedTuple

import numpy as np

from learning.evaluation.cross_validation import checksums
from learning.evaluation.metrics import average_precision, ranked_hits, shortfall
from learning.model import Model, decide
from learning.retrieval.ranking import Points, compare, final_scores
from learning.types import Floats, Floats32, Integers

_MARGIN = 0.03  # of mAP or accuracy: a smaller loss is never held against a model
_STANDARD_ERRORS = 2.5


class Outcomes(NamedTuple):
    """For each held-out image as a query among the others."""

    correct: Floats
    precision: Floats  # average precision

    def summary(self) -> dict[str, float]:
        return {"accuracy": float(self.correct.mean()), "map": float(self.precision.mean())}


def compare_models(
    model: Model, active: Model | None, rows: Floats32, truth: Integers
) -> tuple[dict[str, Any], str | None]:
    """The report's scores on the rows that `model` held out, and any objection to activating it."""
    entries: dict[str, tuple[Model | None, Floats32]] = {
        "model": (model, model.held_out.posteriors.astype(np.float32)),
        "no_learning": (None, rows[:, :0]),
    }
    fair = np.ones(len(rows), bool)
    if active is not None:
        # For an image that it was trained on, it answers as it did when that was held out.
        sums, record = checksums(rows), active.held_out
        remembered, order = np.isin(sums, record.checksums), np.argsort(record.checksums)
        places = order[np.searchsorted(record.checksums, sums[remembered], sorter=order)]
        posteriors = active.encode(rows)[:, : len(active.class_ids)]
        posteriors[remembered] = record.posteriors[places]
        if (unseen := remembered | ~np.isin(sums, record.trained_checksums)).sum() >= 4:
            fair, entries["active"] = unseen, (active, posteriors)
    rows, truth = rows[fair], truth[fair]
    found = {name: _outcomes(m, Points(rows, p[fair]), truth) for name, (m, p) in entries.items()}
    scores = {"active": None} | {name: outcomes.summary() for name, outcomes in found.items()}
    return scores, _objection(found.pop("model"), found, len(truth) / len(np.unique(truth)))


def confusion(posteriors: Floats, truth: Integers) -> list[list[int]]:
    """Rows are true classes; columns are predicted classes and then "unknown"."""
    table = np.zeros((posteriors.shape[1], posteriors.shape[1] + 1), int)
    np.add.at(table, (truth, decide(posteriors)[0]), 1)
    return list(table.tolist())


def _outcomes(model: Model | None, points: Points, truth: Integers) -> Outcomes:
    """With no model, the nearest other image classifies."""
    compared = np.array([compare(model, points.row(row), points) for row in range(len(truth))])
    compared[range(len(truth)), :, range(len(truth))] = np.inf  # a query is not its own result
    scores = np.array([final_scores(each) for each in compared])
    guesses = truth[scores.argmax(axis=1)]
    if model is not None:
        guesses = np.unique(model.class_ids)[model.probabilities(points.posteriors).argmax(axis=1)]
    relevant = truth[:, None] == truth
    np.fill_diagonal(relevant, False)
    return Outcomes(1.0 * (guesses == truth), average_precision(ranked_hits(scores, relevant)))


def _objection(ours: Outcomes, others: dict[str, Outcomes], per_class: float) -> str | None:
    # Holding out one of very few labels handicaps the model, and their scores move together.
    margin = _MARGIN + 0.6 / per_class**2
    for name, theirs in others.items():
        gap, error = shortfall(ours.precision, theirs.precision)
        if gap > max(margin, _STANDARD_ERRORS * error):
            rival = "the active model" if name == "active" else "no learning"
            return (
                f"On held-out labels it searches clearly worse than {rival}: "
                f"mAP {ours.precision.mean():.2f} against {theirs.precision.mean():.2f}."
            )
    return None
