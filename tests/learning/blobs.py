import numpy as np

from learning.retrieval.ranking import Points


def blobs(classes, each, dimensions=20, spread=0.3, seed=0):
    """Rows around random centres, and their classes, which take turns."""
    rng = np.random.default_rng(seed)
    truth = np.arange(classes * each) % classes
    rows = rng.normal(size=(classes, dimensions))[truth]
    return (rows + rng.normal(scale=spread, size=rows.shape)).astype(np.float32), truth


def points(rows):
    return Points(rows, rows[:, :0])
