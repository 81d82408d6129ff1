"""CFS-EM as published: evolve operators, run EM, and evolve again on what EM concluded."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from learning.cfs_em.em import EMConfig, maximize, run_em
from learning.core.gaussians import one_hot
from learning.gp.coevolution import GPConfig, coevolve
from learning.gp.fitness import make_sample
from learning.model import Classifier
from learning.stages import Operators, Scaling, Stage
from learning.types import Floats, Integers

_MAX_FITNESS_ROWS = 2000


@dataclass(frozen=True)
class Config:
    """What the loop does; the defaults are the paper's for Corel-1200."""

    rounds: int = 10
    trees: int = 6
    gp: GPConfig = field(default_factory=GPConfig)
    em: EMConfig = field(default_factory=EMConfig)

    @property
    def stages(self) -> int:
        return self.rounds * (2 if self.em.steps else 1)


PAPER = Config()
CONFIGS = {
    "cfs-em-2005": PAPER,
    "cgp": replace(PAPER, rounds=1, em=EMConfig(steps=0)),
    "em": Config(rounds=1, trees=0, em=EMConfig(prior=3, ridge=0.03)),
}


class Checkpoint(NamedTuple):
    round: int
    stage: Literal["cgp", "em"]
    classifier: Classifier


def checkpoints(rows: Floats, classes: Integers, config: Config, seed: int) -> Iterator[Checkpoint]:
    """The classifier after each stage of each round. Rows should be in random order."""
    low, high = rows.min(axis=0), rows.max(axis=0)  # the paper scales features to 0..100
    scaling = Scaling(low, np.divide(100, high - low, out=np.zeros_like(low), where=high > low))
    features = scaling.transform(rows)
    known = memberships = one_hot(classes)
    stages: tuple[Stage, ...] = (scaling,)
    points = features

    def classifier() -> Classifier:
        return Classifier(stages, maximize(points, memberships, config.em), np.eye(known.shape[1]))

    for number in range(1, config.rounds + 1):
        if config.trees:
            seen = np.flatnonzero(memberships.any(axis=1))[:_MAX_FITNESS_ROWS]
            sample = make_sample(features[seen], memberships[seen].argmax(axis=1))
            operators = Operators(coevolve(sample, config.trees, config.gp, seed * 1000 + number))
            stages, points = (scaling, operators), operators.transform(features)
        yield Checkpoint(number, "cgp", classifier())
        if config.em.steps:
            memberships = run_em(points, memberships, known, config.em)
            yield Checkpoint(number, "em", classifier())
