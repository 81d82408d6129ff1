"""Pictures that are like nothing in a small collection."""

import numpy as np

from features.image.decode import decode
from features.registry import identify, load
from learning.cfs_em.novelty import fit_outliers
from learning.model_file import dump_model, load_model
from learning.training import train
from tests.learning.clusters import clusters, first_labels


def test_a_model_of_54_aerial_views_gives_no_class_to_horses(shared_data):
    features = load(identify("classic"))

    def described(folders, part):
        paths = [p for each in folders for p in sorted((shared_data / each).glob("*.jpg"))[part]]
        return features.describe([decode(path.read_bytes()) for path in paths])

    aerial = ["ucmerced/beach", "ucmerced/forest", "ucmerced/harbor"]
    rows, labels = described(aerial, slice(0, 90, 5)), first_labels(np.repeat([0, 1, 2], 18), 10)
    model = train(rows, labels, features.names, blocks=features.blocks).model
    model = load_model(dump_model(model))
    horses, own = described(["corel1k/horses"], slice(20)), described(aerial, slice(2, 100, 10))
    assert (model.predict(model.encode(horses))[0] < 0).mean() > 0.8
    assert (model.predict(model.encode(own))[0] >= 0).all()


def test_outliers_lie_far_in_directions_that_the_rows_do_not_span():
    rows, new = clusters([18] * 3, width=200)[0], clusters([100] * 3, seed=1, width=200)[0]
    outliers = fit_outliers(rows)
    assert (outliers.known(new) < 0.5).mean() < 0.01
    assert (outliers.known(new[:100] + np.linalg.svd(rows)[2][-100:]) < 0.5).all()
    assert fit_outliers(np.ones((20, 5))) is None
