"""What held-out labels say of a new model: each class's figures, and the verdict."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from learning.cfs_em.problem import Problem
from learning.evaluation.metrics import average_precision, ranked_hits, shortfall, wilson_interval
from learning.evaluation.splitting import checksums
from learning.labels import Labels
from learning.model import Model
from learning.retrieval.ranking import Points, compare, final_scores
from learning.types import Floats, Floats32, Integers, Mask

MAX_TESTED = 1_200
_MARGIN = 0.03  # of mAP or of the Brier score: a smaller difference never counts
_STANDARD_ERRORS = 2.5
_CONTRADICTION = 0.1  # of certainty, which harder labels that are right do not cost
_LEAST_LABELS = 3  # pictures, below which a class gets no figures
_ENOUGH = 0.6  # more labels are asked for while precision or recall may be below this
_LITTLE = (0.15, 0.5)  # shares of background that count as none, and in full
_STEEPER, _LOWER, _ASKED_LOWER = 1.8, 1.15, 0.3  # fitted to simulated teaching runs
_MOST_WORTH = 5  # in trials, of an estimate of precision among background


class _Answers(NamedTuple):
    """A model's answers for the held-out labels that it can be judged on."""

    model: Model
    posteriors: Floats32  # (tested, classes)
    fair: Mask  # (tested,)


def compare_models(
    model: Model, active: Model | None, rows: Floats32, problem: Problem, found: Floats
) -> tuple[dict[str, Any], str | None]:
    """The report's scores, confusion matrix and verdict, and any objection to the model.

    `found` (n, C) are its out-of-fold probabilities.
    """
    tested = np.flatnonzero(problem.tested)[:MAX_TESTED]
    labels, groups = problem.labels.take(tested), problem.groups[tested]
    labelled = labels.rarest >= 0
    ours = _Answers(model, np.asarray(found[tested], np.float32), np.ones(len(tested), bool))
    theirs = active and _remembered(active, rows[tested])
    scores: dict[str, Any] = dict.fromkeys(("model", "no_learning", "active"))
    precisions, objection, verdict = {}, None, None
    for name, answers in (("model", ours), ("no_learning", None), ("active", theirs)):
        kept = labelled & (answers.fair if answers else name != "active")
        scores[name] = None if name == "active" else {"accuracy": None, "map": None}
        if kept.any():
            points = Points(rows[tested], answers.posteriors if answers else rows[tested, :0])
            judged = answers.model if answers else None
            right, precisions[name] = _outcomes(
                judged, points.take(np.flatnonzero(kept)), labels.take(kept), groups[kept]
            )
            ranked = len(labels.class_ids) > 1 and precisions[name].any()
            scores[name] = {
                "accuracy": float(right.mean()),
                "map": float(precisions[name].mean()) if ranked else None,
            }
    # Holding out one of very few labels handicaps the model, and their scores move together.
    margin = _MARGIN + 0.6 * (len(labels.class_ids) / max(labelled.sum(), 1)) ** 2
    if theirs:
        direct, overall = (
            _verdict(gains, groups[theirs.fair], margin)
            for gains in _brier_gains(ours, theirs, labels, rows, problem, found)
        )
        # Calling more images by a name wins on labels alone, and calling fewer wins overall if
        # the labels are the clearest cases. A real difference shows both ways.
        verdict = direct if direct == overall else "no clear difference"
        # Labels that contradict each other reward the model that hedges, so ask which is surer.
        lost = _certainty_lost(ours, theirs, labels)
        if _verdict(-lost, groups[theirs.fair], margin + _CONTRADICTION) == "worse":
            verdict = "worse"
            objection = (
                "It is clearly worse than the active model at telling the classes apart. "
                "Many of the labels may be wrong: see the doubtful labels."
            )
        elif verdict == "better" and lost.mean() > _CONTRADICTION:
            verdict = "no clear difference"
    if verdict == "worse":
        objection = objection or "On held-out labels it is clearly worse than the active model."
    elif labelled.any():
        new, plain = precisions["model"], precisions["no_learning"]
        if _verdict(new - plain, groups[labelled], margin) == "worse":
            verdict = verdict and "worse"
            objection = (
                "On held-out labels it searches clearly worse than no learning: "
                f"mAP {new.mean():.2f} against {plain.mean():.2f}."
            )
    table = _confusion(model, ours.posteriors[labelled], labels.take(labelled))
    return {"scores": scores, "confusion": table, "verdict": verdict}, objection


def per_class(
    model: Model, rows: Floats32, problem: Problem, found: Floats
) -> list[dict[str, Any]]:
    """The precision and recall of each class's guesses, with 90% intervals."""
    labels, guessed, report = problem.labels, model.decide(found), []
    background, final = 1 - problem.known_share(found), np.zeros_like(guessed)
    undecided = ~labels.known.all(axis=1)
    final[undecided] = model.decide(model.encode(rows[undecided]))
    for column, class_id in enumerate(labels.class_ids):
        members, called = labels.positive[:, column] & ~labels.provisional, guessed[:, column]
        pictures, recall, precision = (
            len(np.unique(problem.groups[members & problem.tested])),
            None,
            None,
        )
        if pictures >= _LEAST_LABELS:
            recall = wilson_interval(float(called[members & problem.tested].mean()), pictures)
            precision = _precision(problem, column, found[:, column], called, background, pictures)
        sure = [x and x["low"] >= _ENOUGH for x in (precision, recall)]
        guesses = round(float(problem.weights @ (final[:, column] & ~labels.known[:, column])))
        report.append(
            {"class": class_id, "labels": int(members.sum()), "guessed": guesses}
            | {"precision": precision, "recall": recall, "needs_labels": not all(sure)}
        )
    return report


def _precision(
    problem: Problem, column: int, found: Floats, called: Mask, background: float, pictures: int
) -> dict[str, float] | None:
    """Of the guesses for the undecided images or, if there are few, for the held-out ones."""
    labels, known = problem.labels, problem.labels.known[:, column]
    answered, members = called & known & problem.tested, labels.positive[:, column]
    count = len(np.unique(problem.groups[answered]))
    seen = float(members[answered].sum() / max(answered.sum(), 1))
    if (called & ~known).sum() < max(0.1 * answered.sum(), 1):
        return wilson_interval(seen, count) if count else None
    if background < _LITTLE[1] and members[known].all():
        return None  # it claims most images, and no answer could have shown that wrong
    # Among background, labels cannot show how many guesses are wrong. It is more than the
    # probabilities say, and the more so the fewer of the guesses are sure.
    mean = min(float(found[called & ~known].mean()), 0.999)
    among = expit(_STEEPER * logit(mean) - _LOWER - _ASKED_LOWER * labels.asked[column])
    doubt = np.interp(background, _LITTLE, (0, 1))
    estimate = float(doubt * among + (1 - doubt) * (mean + (seen if count else mean)) / 2)
    interval = wilson_interval(estimate, min(pictures, _MOST_WORTH / (doubt + 1e-6)))
    return interval | {"high": 1.0} if interval["high"] > 0.95 else interval


def _remembered(active: Model, rows: Floats32) -> _Answers | None:
    """For an image that it was trained on, it answers as it did when that was held out."""
    sums, record = checksums(rows), active.held_out
    remembered, order = np.isin(sums, record.checksums), np.argsort(record.checksums)
    places = order[np.searchsorted(record.checksums, sums[remembered], sorter=order)]
    posteriors = active.encode(rows)[:, : len(active.class_ids)]
    posteriors[remembered] = record.posteriors[places]
    fair = remembered | ~np.isin(sums, record.trained_checksums)
    return _Answers(active, posteriors, fair) if fair.sum() >= 4 else None


def _brier_gains(
    ours: _Answers,
    theirs: _Answers,
    labels: Labels,
    rows: Floats32,
    problem: Problem,
    found: Floats,
) -> tuple[Floats, Floats]:
    """By how much each held-out answer favours the new model: on the answers, and overall.

    A class's Brier score is its mean squared probability over the collection, less twice its
    members' probabilities. So labels alone give it, and calling everything by a name does not pay.
    """
    columns = np.equal.outer(theirs.model.classes, labels.class_ids)
    old = theirs.model.probabilities(theirs.posteriors) @ columns
    old_found = theirs.model.probabilities(theirs.model.encode(rows)) @ columns
    old_found[np.flatnonzero(problem.tested)[:MAX_TESTED]] = old
    sizes = np.maximum(problem.weights @ found, problem.weights @ old_found) + 1
    costs = problem.weights @ (found**2 - old_found**2) / sizes
    overall = (labels.positive * (2 * (ours.posteriors - old) - costs)).sum(axis=1)
    answers = labels.known * (
        (old - labels.positive) ** 2 - (ours.posteriors - labels.positive) ** 2
    )
    overall += (answers * (labels.stated < 0)).sum(axis=1)
    counts = np.maximum(labels.positive.sum(axis=1), 1)
    return (answers.sum(axis=1) / counts)[theirs.fair], (overall / counts)[theirs.fair]


def _certainty_lost(ours: _Answers, theirs: _Answers, labels: Labels) -> Floats:
    """For each held-out label, how much less sure the new model is which class the image has.

    That takes no label for true. It is 0 unless both know the same classes, which all compete.
    """
    if theirs.model.classes != labels.class_ids or not labels.competing.all():
        return np.zeros(theirs.fair.sum())
    old, new = (
        (each.max(axis=1) + 1e-4) / (each.sum(axis=1) + 1e-4)
        for each in (theirs.model.probabilities(theirs.posteriors), ours.posteriors)
    )
    return np.asarray(((old - new) * (labels.rarest >= 0))[theirs.fair])


def _verdict(gains: Floats, groups: Integers, margin: float) -> str:
    """Copies count once."""
    index = np.unique(groups, return_inverse=True)[1]
    gains = np.bincount(index, gains) / np.bincount(index)
    gain, error = shortfall(np.zeros_like(gains), gains)
    if abs(gain) <= max(margin, _STANDARD_ERRORS * error):
        return "no clear difference"
    return "better" if gain > 0 else "worse"


def _guessed_columns(model: Model, posteriors: Floats, labels: Labels) -> Integers:
    """Each row's likeliest guess as a column of `labels`, or -1."""
    same = np.equal.outer(model.predict(posteriors)[0], labels.class_ids)
    return np.where(same.any(axis=1), same.argmax(axis=1), -1)


def _is_right(guesses: Integers, labels: Labels) -> Mask:
    return np.asarray((guesses >= 0) & labels.positive[np.arange(len(guesses)), guesses])


def _confusion(model: Model, posteriors: Floats, labels: Labels) -> list[list[int]]:
    """Rows are true classes; columns are predicted classes and then "unknown"."""
    table = np.zeros((len(labels.class_ids), len(labels.class_ids) + 1), int)
    guesses = _guessed_columns(model, posteriors, labels)
    np.add.at(table, (np.where(_is_right(guesses, labels), guesses, labels.rarest), guesses), 1)
    return list(table.tolist())


def _outcomes(
    model: Model | None, points: Points, labels: Labels, groups: Integers
) -> tuple[Mask, Floats]:
    """Whether each image is classified right, and its average precision as a query of the others.

    With no model, the nearest other picture classifies.
    """
    compared = np.array([compare(model, points.row(row), points) for row in range(len(groups))])
    copies = np.equal.outer(groups, groups)
    compared.transpose(1, 0, 2)[:, copies] = np.inf
    scores = np.array([final_scores(each) for each in compared])
    guesses = np.where(copies.all(axis=1), -1, labels.rarest[scores.argmax(axis=1)])
    if model is not None:
        guesses = _guessed_columns(model, points.posteriors, labels)
    members = labels.positive.astype(np.float32)
    relevant = (members @ members.T > 0) & ~copies
    return _is_right(guesses, labels), average_precision(ranked_hits(scores, relevant))
