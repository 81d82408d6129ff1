"""Held-out scores of a new model beside no learning and the active model, and the verdict."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from learning.core.gaussians import Floats
from learning.evaluation.cross_validation import Integers, checksums
from learning.evaluation.metrics import average_precision, ranked_hits, shortfall
from learning.model import Model, decide
from learning.retrieval.ranking import Points, compare, final_scores

_MARGIN = 0.03  # of mAP or accuracy: a smaller loss is never held against a model
_STANDARD_ERRORS = 2.5


class Outcomes(NamedTuple):
    """For each held-out image as a query among the others."""

    correct: Floats
    precision: Floats  # average precision

    def summary(self) -> dict[str, float]:
        return {"accuracy": float(self.correct.mean()), "map": float(self.precision.mean())}


def judge(
    model: Model, active: Model | None, rows: NDArray[np.float32], truth: Integers
) -> tuple[dict[str, Any], str | None]:
    """The scores of the report, and why the model should not be activated, if so.

    `rows` and `truth` are those of the images that were held out in the model's training.
    """
    answers = model.memory.answers.astype(np.float32)
    rival = None if active is None else _unprejudiced(active, rows)
    if rival is not None:
        rows, truth, answers = rows[rival.fair], truth[rival.fair], answers[rival.fair]
    ours = _outcomes(model, Points(rows, answers), truth, answers.argmax(axis=1))
    others = {"no_learning": _outcomes(None, Points(rows, answers[:, :0]), truth, None)}
    if active is not None and rival is not None:
        places = {name: index for index, name in enumerate(model.classes)}
        guesses = np.array([places.get(name, -1) for name in active.classes])
        guesses = guesses[rival.answers.argmax(axis=1)]
        others["active"] = _outcomes(active, Points(rows, rival.answers), truth, guesses)
    summaries = {"model": ours.summary(), "active": None}
    summaries |= {name: outcomes.summary() for name, outcomes in others.items()}
    return summaries, _objection(ours, others, len(truth) / len(np.unique(truth)))


def confusion(answers: Floats, truth: Integers) -> list[list[int]]:
    """Rows are true classes; columns are predicted classes and then "unknown"."""
    table = np.zeros((answers.shape[1], answers.shape[1] + 1), int)
    np.add.at(table, (truth, decide(answers)[0]), 1)
    return [list(map(int, row)) for row in table]


class _Rival(NamedTuple):
    fair: NDArray[np.bool_]
    answers: NDArray[np.float32]


def _unprejudiced(active: Model, rows: Floats) -> _Rival | None:
    """The active model's answers; for an image it was taught, the one it gave when held out."""
    sums, memory = checksums(rows), active.memory
    remembered = np.isin(sums, memory.tested)
    fair = remembered | ~np.isin(sums, memory.taught)
    if fair.sum() < 4:
        return None
    answers = active.encode(rows)[:, : len(active.classes)]
    order = np.argsort(memory.tested)
    places = order[np.searchsorted(memory.tested, sums[remembered], sorter=order)]
    answers[remembered] = memory.answers[places]
    return _Rival(fair, answers[fair])


def _outcomes(
    model: Model | None, points: Points, truth: Integers, guesses: Integers | None
) -> Outcomes:
    """With no guesses, the nearest other image classifies."""
    compared = np.array([compare(model, points.row(row), points) for row in range(len(truth))])
    compared[range(len(truth)), :, range(len(truth))] = np.inf  # a query is not its own result
    scores = np.array([final_scores(each) for each in compared])
    guesses = truth[scores.argmax(axis=1)] if guesses is None else guesses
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
