"""The loop of CFS-EM: evolve operators, run EM, and evolve again on what EM concluded."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from learning.cfs_em.background import background_share, label_background
from learning.cfs_em.em import EMConfig, maximize, run_em
from learning.cfs_em.spaces import FixedSpace, KernelSpace, Space
from learning.cfs_em.whitening import fit_views, whiten
from learning.core.gaussians import one_hot
from learning.gp.coevolution import GPConfig, coevolve
from learning.gp.fitness import make_sample
from learning.model import Classifier
from learning.stages import Operators, Scaling, Stage
from learning.types import UNLABELLED, Floats, Integers

_KNEE = 3.0  # standard deviations from which a feature grows only logarithmically
_TREE_SHARE = 0.2  # the trees' variance in the kernel's input, against 1 for the features
_ENOUGH_LABELS = 8  # a class; with fewer the trees fit noise, and their share falls
_MAX_FITNESS_ROWS = 2000


@dataclass(frozen=True)
class Config:
    """What the loop does; the defaults are the paper's for Corel-1200."""

    rounds: int = 10
    trees: int = 6
    gp: GPConfig = field(default_factory=GPConfig)
    em: EMConfig = field(default_factory=EMConfig)
    robust: bool = False  # tame outlying features and outputs; weigh a guess by its confidence
    kernel: bool = False  # a kernel discriminant between the trees and the Gaussians
    background: bool = False  # clusters for images of no known class

    @property
    def stages(self) -> int:
        return self.rounds * (2 if self.em.steps else 1)


PAPER = Config()
DEFAULT = Config(
    rounds=2,
    gp=GPConfig(population=30, mutation_rate=0.5, smooth=True, pooling=0.5, parsimony=0.001),
    em=EMConfig(
        steps=5,
        pooling=0.8,
        ridge=0.01,
        sphere=0.5,
        inverse_temperature=0.4,
        share_above=0.99,
        harden=True,
        split=True,
    ),
    robust=True,
    kernel=True,
    background=True,
)
CONFIGS = {
    "cfs-em": DEFAULT,
    "cfs-em-2005": PAPER,
    "cgp": replace(PAPER, rounds=1, em=EMConfig(steps=0)),
    "em": Config(rounds=1, trees=0, em=EMConfig(prior=3, ridge=0.03)),
}


class Checkpoint(NamedTuple):
    round: int
    stage: Literal["cgp", "em"]
    classifier: Classifier


def measure_background(rows: Floats, classes: Integers, config: Config) -> float:
    """The share of the unlabelled rows to give to background clusters."""
    return background_share(_whitened(rows, config), classes) if config.background else 0.0


def checkpoints(
    rows: Floats, classes: Integers, config: Config, seed: int, background: float = 0.0
) -> Iterator[Checkpoint]:
    """The classifier after each stage of each round. Rows should be in random order."""
    scaling = _fit_scaling(rows, config)
    features = scaling.transform(rows)
    labels_per_class = np.count_nonzero(classes != UNLABELLED) / (classes.max() + 1)
    tree_share = _TREE_SHARE * min(labels_per_class / _ENOUGH_LABELS, 1) ** 2
    if background:
        rng = np.random.default_rng(seed)
        classes = label_background(_whitened(rows, config), classes, background, rng)
    known = memberships = one_hot(classes)
    for number in range(1, config.rounds + 1):
        stages: tuple[Stage, ...] = (scaling,)
        inputs = features
        if config.trees:
            operators = _evolve(features, memberships, config, seed * 1000 + number)
            stages, inputs = (scaling, operators), operators.transform(features)
        space: Space = FixedSpace(inputs)
        if config.kernel:
            views = fit_views(inputs, _gains(inputs, scaling, tree_share), memberships, number > 1)
            space = KernelSpace(inputs, views, classes != UNLABELLED)
        yield Checkpoint(number, "cgp", _classifier(stages, space, memberships, config))
        if config.em.steps:
            # The discriminant can start afresh from the labels, free of last round's mistakes.
            start = known if config.kernel else memberships
            memberships = run_em(space, start, known, config.em)
            yield Checkpoint(number, "em", _classifier(stages, space, memberships, config))


def _classifier(
    stages: tuple[Stage, ...], space: Space, memberships: Floats, config: Config
) -> Classifier:
    gaussians, component_classes = maximize(space.place(memberships), memberships, config.em)
    return Classifier(stages + space.stages(memberships), gaussians, component_classes)


def _fit_scaling(rows: Floats, config: Config) -> Scaling:
    if config.robust:
        spread = rows.std(axis=0)
        knees = _KNEE * (spread + 0.01 * spread.mean()) + 1e-9
        return Scaling(rows.mean(axis=0), 1 / knees, arcsinh=True)
    low, high = rows.min(axis=0), rows.max(axis=0)  # the paper scales features to 0..100
    return Scaling(low, np.divide(100, high - low, out=np.zeros_like(low), where=high > low))


def _whitened(rows: Floats, config: Config) -> Floats:
    scaling = _fit_scaling(rows, config)
    features = scaling.transform(rows)
    return whiten(features * _gains(features, scaling))


def _gains(inputs: Floats, scaling: Scaling, tree_share: float = 0.0) -> Floats:
    """Give the features their own weights back, and the trees' outputs their share."""
    count = len(scaling.gain)
    gains = 1 / scaling.gain
    gains /= np.sqrt(gains**2 @ inputs[:, :count].var(axis=0)) + 1e-12
    variances = inputs[:, count:].var(axis=0) + 1e-6
    return np.concatenate([gains, np.sqrt(tree_share / variances / max(len(variances), 1))])


def _evolve(features: Floats, memberships: Floats, config: Config, seed: int) -> Operators:
    """Evolve trees on every row that has a label or a guess."""
    seen = np.flatnonzero(memberships.any(axis=1))[:_MAX_FITNESS_ROWS]
    weights = memberships[seen].max(axis=1) if config.robust else np.ones(len(seen))
    classes = memberships[seen].argmax(axis=1)
    sample = make_sample(features[seen], classes, weights, config.gp.pooling)
    trees, limits = coevolve(sample, config.trees, config.gp, seed), None
    if config.robust:
        low, high = np.percentile(Operators(trees).transform(features), [1, 99], axis=0)
        limits = np.array([low, high + 1e-4 * (1 + np.abs(high))], np.float32)
    return Operators(trees, limits=limits, append=config.kernel)
