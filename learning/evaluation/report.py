"""Held-out scores of a new model beside no learning and the active model, and the verdict."""

from typing import Any, NamedTuple

import numpy as np

from learning.evaluation.cross_validation import checksums
from learning.evaluation.metrics import average_precision, ranked_hits, shortfall
from learning.model import Model, decide
from learning.retrieval.ranking import Points, compare, final_scores
from learning.types import Floats, Floats32, Integers, Mask

_MARGIN = 0.03  # of mAP or accuracy: a smaller loss is never held against a model
_STANDARD_ERRORS = 2.5


class Outcomes(NamedTuple):
    """For each held-out image as a query among the others."""

    correct: Floats
    precision: Floats  # average precision

    def summary(self) -> dict[str, float]:
        return {"accuracy": float(self.correct.mean()), "map": float(self.precision.mean())}


def judge(
    model: Model, active: Model | None, rows: Floats32, truth: Integers
) -> tuple[dict[str, Any], str | None]:
    """The scores of the report, and why the model should not be activated, if so.

    `rows` and the class ids in `truth` are those of the images that the model held out.
    """
    answers = model.held_out.posteriors.astype(np.float32)
    rival = None if active is None else _unprejudiced(active, rows)
    if rival is not None:
        rows, truth, answers = rows[rival.fair], truth[rival.fair], answers[rival.fair]
    ours = _outcomes(model, Points(rows, answers), truth)
    others = {"no_learning": _outcomes(None, Points(rows, answers[:, :0]), truth)}
    if active is not None and rival is not None:
        others["active"] = _outcomes(active, Points(rows, rival.answers), truth)
    summaries = {"model": ours.summary(), "active": None}
    summaries |= {name: outcomes.summary() for name, outcomes in others.items()}
    return summaries, _objection(ours, others, len(truth) / len(np.unique(truth)))


def confusion(answers: Floats, truth: Integers) -> list[list[int]]:
    """Integers are true classes; columns are predicted classes and then "unknown"."""
    table = np.zeros((answers.shape[1], answers.shape[1] + 1), int)
    np.add.at(table, (truth, decide(answers)[0]), 1)
    return [list(map(int, row)) for row in table]


class _Rival(NamedTuple):
    fair: Mask
    answers: Floats32


def _unprejudiced(active: Model, rows: Floats) -> _Rival | None:
    """The active model's answers; for an image it was taught, the one it gave when held out."""
    sums, record = checksums(rows), active.held_out
    remembered = np.isin(sums, record.checksums)
    fair = remembered | ~np.isin(sums, record.trained_checksums)
    if fair.sum() < 4:
        return None
    answers = active.encode(rows)[:, : len(active.class_ids)]
    order = np.argsort(record.checksums)
    places = order[np.searchsorted(record.checksums, sums[remembered], sorter=order)]
    answers[remembered] = record.posteriors[places]
    return _Rival(fair, answers[fair])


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
