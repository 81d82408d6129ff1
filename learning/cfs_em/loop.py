"""The loop of CFS-EM: evolve operators, let EM climb, and evolve again on what EM concluded."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from learning.cfs_em.background import background_share, label_background
from learning.cfs_em.em import Climb, climb, maximize
from learning.cfs_em.spaces import FixedSpace, KernelSpace, Space
from learning.cfs_em.whitening import fit_views, plain_looks
from learning.core.gaussians import Floats
from learning.core.ridge import linear_directions
from learning.gp.coevolution import Coevolution, Evolution, make_sample
from learning.model import Classifier
from learning.stages import Operators, Scaling, Stage

UNLABELLED = -1
_KNEE = 3.0  # standard deviations from which a feature grows only logarithmically
_TREE_SHARE = 0.2  # the trees' variance in the kernel's input, against 1 for the features
_MAX_FITNESS_ROWS = 2000


@dataclass(frozen=True)
class Recipe:
    """What the loop does; the defaults are the paper's for Corel-1200."""

    rounds: int = 10
    trees: int = 6
    evolution: Evolution = field(default_factory=Evolution)
    climb: Climb = field(default_factory=Climb)
    robust: bool = False  # tame outlying features and outputs; weigh a guess by its confidence
    kernel: bool = False  # a kernel discriminant between the trees and the Gaussians
    directions: bool = False  # linear discriminant directions among the leaves
    background: bool = False  # clusters for images of no known class

    @property
    def stages(self) -> int:
        return self.rounds * (2 if self.climb.steps else 1)


PAPER = Recipe()
DEFAULT = Recipe(
    rounds=2,
    trees=6,
    evolution=Evolution(
        population=30, mutation_rate=0.5, smooth=True, pooling=0.5, parsimony=0.001
    ),
    climb=Climb(
        steps=5,
        pooling=0.8,
        ridge=0.01,
        sphere=0.5,
        sharpness=0.4,
        enough=0.99,
        firm=True,
        split=True,
    ),
    robust=True,
    kernel=True,
    directions=True,
    background=True,
)
RECIPES = {
    "cfs-em": DEFAULT,
    "cfs-em-2005": PAPER,
    "cgp": replace(PAPER, rounds=1, climb=Climb(steps=0)),
    "em": Recipe(rounds=1, trees=0, climb=Climb(prior=3, ridge=0.03)),
}


class Checkpoint(NamedTuple):
    round: int
    stage: Literal["cgp", "em"]
    classifier: Classifier


def measure_background(rows: Floats, classes: NDArray[np.intp], recipe: Recipe) -> float:
    """The share of the unlabelled rows to give to background clusters."""
    return background_share(_looks(rows, recipe), classes) if recipe.background else 0.0


def checkpoints(
    rows: Floats, classes: NDArray[np.intp], recipe: Recipe, seed: int, background: float = 0.0
) -> Iterator[Checkpoint]:
    """The classifier after each stage of each round. Rows should be in random order."""
    scaling = _fit_scaling(rows, recipe)
    features = scaling.transform(rows)
    if background:
        rng = np.random.default_rng(seed)
        classes = label_background(_looks(rows, recipe), classes, background, rng)
    known = (classes[:, None] == np.arange(classes.max() + 1)).astype(np.float64)
    labelled = known.any(axis=1)
    memberships = known
    for number in range(1, recipe.rounds + 1):
        stages: tuple[Stage, ...] = (scaling,)
        inputs = features
        if recipe.trees:
            operators, inputs = _evolve(features, memberships, recipe, seed * 1000 + number)
            stages = (scaling, operators)
        space: Space = FixedSpace(inputs)
        if recipe.kernel:
            views = fit_views(inputs, _gains(inputs, scaling), memberships, number > 1)
            space = KernelSpace(inputs, views, labelled)
        yield Checkpoint(number, "cgp", _classifier(stages, space, memberships, recipe))
        if recipe.climb.steps:
            # The discriminant can start afresh from the labels, free of last round's mistakes.
            start = known if recipe.kernel else memberships
            memberships = climb(space, start, known, recipe.climb)
            yield Checkpoint(number, "em", _classifier(stages, space, memberships, recipe))


def _classifier(
    stages: tuple[Stage, ...], space: Space, memberships: Floats, recipe: Recipe
) -> Classifier:
    gaussians, owners = maximize(space.place(memberships), memberships, recipe.climb)
    return Classifier(stages + space.stages(memberships), gaussians, owners)


def _fit_scaling(rows: Floats, recipe: Recipe) -> Scaling:
    if recipe.robust:
        spread = rows.std(axis=0)
        knees = _KNEE * (spread + 0.01 * spread.mean()) + 1e-9
        return Scaling(rows.mean(axis=0), 1 / knees, knee=True)
    low, high = rows.min(axis=0), rows.max(axis=0)  # the paper scales features to 0..100
    return Scaling(low, np.divide(100, high - low, out=np.zeros_like(low), where=high > low))


def _looks(rows: Floats, recipe: Recipe) -> Floats:
    scaling = _fit_scaling(rows, recipe)
    features = scaling.transform(rows)
    return plain_looks(features * _gains(features, scaling))


def _gains(inputs: Floats, scaling: Scaling) -> Floats:
    """Give the features their own weights back, and the trees' outputs a fixed share."""
    count = len(scaling.gain)
    gains = 1 / scaling.gain
    gains /= np.sqrt(gains**2 @ inputs[:, :count].var(axis=0)) + 1e-12
    variances = inputs[:, count:].var(axis=0) + 1e-6
    return np.concatenate([gains, np.sqrt(_TREE_SHARE / variances / max(len(variances), 1))])


def _evolve(
    features: Floats, memberships: Floats, recipe: Recipe, seed: int
) -> tuple[Operators, Floats]:
    """Evolve trees on every row that has a label or a guess; also returns what they pass on."""
    directions, leaves, evolution = None, features, recipe.evolution
    if recipe.directions:
        directions, held_out = linear_directions(features, memberships)
        leaves = np.concatenate([features, held_out], axis=1)
    seen = np.flatnonzero(memberships.any(axis=1))[:_MAX_FITNESS_ROWS]
    weights = memberships[seen].max(axis=1) if recipe.robust else np.ones(len(seen))
    sample = make_sample(leaves[seen], memberships[seen].argmax(axis=1), weights, evolution.pooling)
    trees = Coevolution(sample, evolution, seed).run(recipe.trees)
    operators = Operators(trees, directions, append=recipe.kernel)
    if recipe.robust:
        low, high = np.percentile(operators.run(leaves), [1, 99], axis=0)
        limits = np.array([low, high + 1e-4 * (1 + np.abs(high))], np.float32)
        operators = replace(operators, limits=limits)
    return operators, operators.from_leaves(features, leaves)
