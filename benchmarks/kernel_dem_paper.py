"""The Kernel D-EM paper's Table 1 and its two figures.

python -m benchmarks.kernel_dem_paper DATA_FOLDER PLOT_FOLDER
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from learning.core.kernels import mean_squared_distance
from learning.discriminant.bda import KBDA
from learning.discriminant.dem import KDEM
from learning.discriminant.mda import KMDA, MDA, WIDTHS
from learning.types import Floats

Split = tuple[Floats, Any, Floats, Any]

VECTORS = {"banana": 120, "breast_cancer": 40, "heart": 20}
PAPER = {
    "RBF": (10.8, 27.6, 17.6),
    "AdaBoost": (12.3, 30.4, 20.3),
    "SVM": (11.5, 26.0, 16.0),
    "KFD": (10.8, 25.8, 16.1),
    "MDA": (38.43, 28.57, 20.1),
    "KMDA-pca": (10.7, 27.5, 16.5),
    "KMDA-iter": (10.8, 26.3, 16.1),
}
SPLITS = 10


def ida_splits(data: Path, name: str) -> Iterator[Split]:
    """Rätsch's first ten splits; Heart has none, so its 170 training rows are drawn."""
    table = np.loadtxt(data / "ida" / f"{name}.csv", delimiter=",", skiprows=1)
    rows, labels = table[:, :-1], (table[:, -1] > 0).astype(int)
    if name == "heart":
        trains = [np.random.default_rng(s).permutation(len(rows))[:170] for s in range(SPLITS)]
    else:
        trains = list(np.loadtxt(data / "ida" / f"{name}_train_splits.csv", int, delimiter=","))
    for train in trains:
        test = np.setdiff1d(np.arange(len(rows)), train)
        scaled = StandardScaler().fit(rows[train]).transform(rows)
        yield scaled[train], labels[train], scaled[test], labels[test]


def rbf_network(gammas: list[float]) -> Any:
    """Gaussian units on k-means centres under a ridge output layer."""

    def units(distances: Floats, gamma: float) -> Floats:
        return np.exp(-gamma * distances**2)

    network = make_pipeline(
        KMeans(n_init=1, random_state=0),
        FunctionTransformer(units),
        RidgeClassifierCV(np.logspace(-4, 1, 6)),
    )
    grid = {
        "kmeans__n_clusters": [5, 20],
        "functiontransformer__kw_args": [{"gamma": gamma} for gamma in gammas],
    }
    return GridSearchCV(network, grid)


def classifiers(rows: Floats, vectors: int) -> dict[str, Any]:
    """Each one tunes itself on the rows that it is fitted to."""
    gammas = [1 / (factor * mean_squared_distance(rows)) for factor in WIDTHS]
    boosted = AdaBoostClassifier(DecisionTreeClassifier(), random_state=0)
    return {
        "RBF": rbf_network(gammas),
        "AdaBoost": GridSearchCV(boosted, {"estimator__max_depth": [1, 4]}, cv=3),
        "SVM": GridSearchCV(SVC(), {"C": [0.3, 1, 10, 100], "gamma": gammas}),
        "KFD": KMDA(n_vectors=len(rows)),  # two classes, and every row a kernel vector
        "MDA": MDA(),
        "KMDA-pca": KMDA(vectors, "pca"),
        "KMDA-iter": KMDA(vectors, "iterative"),
    }


def error(classifier: Any, split: Split) -> float:
    rows, labels, test_rows, test_labels = split
    return 100 * (1 - float(classifier.fit(rows, labels).score(test_rows, test_labels)))


def print_table(title: str, header: list[Any], lines: dict[Any, list[str]]) -> None:
    print(f"\n{title}\n")
    for cells in [header, ["---"] * len(header), *([key, *line] for key, line in lines.items())]:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table_1(data: Path, _: Path) -> None:
    lines: dict[str, list[str]] = {method: [] for method in PAPER}
    for column, (name, vectors) in enumerate(VECTORS.items()):
        errors: dict[str, list[float]] = {method: [] for method in PAPER}
        for split in ida_splits(data, name):
            for method, classifier in classifiers(split[0], vectors).items():
                errors[method].append(error(classifier, split))
        for method, each in errors.items():
            paper = PAPER[method][column]
            lines[method].append(f"{np.mean(each):.1f} ± {np.std(each):.1f} ({paper})")
    print_table("Table 1: test error in %, ± deviation (the paper's)", ["", *VECTORS], lines)


def plot(path: Path, x_label: str, xs: list[int], curves: dict[str, list[float]]) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, errors in curves.items():
        axes.semilogx(xs, errors, marker="o", label=name)
    axes.set(xlabel=x_label, ylabel="test error, %")
    axes.set_xticks(xs, map(str, xs))
    axes.legend()
    figure.savefig(path, dpi=150)


def formatted(curves: dict[str, list[float]]) -> dict[str, list[str]]:
    return {name: [f"{value:.1f}" for value in curve] for name, curve in curves.items()}


def figure_1(data: Path, plots: Path) -> None:
    splits, counts = list(ida_splits(data, "heart")), [2, 5, 10, 20, 40, 80, 160]
    curves = {
        f"c = {width}": [
            float(np.mean([error(KMDA(count, width=width), split) for split in splits]))
            for count in counts
        ]
        for width in (1, 5, 10, 20, 40, 100)
    }
    print_table("Figure 1: KMDA's error on Heart, %", ["vectors", *counts], formatted(curves))
    plot(plots / "figure-1.png", "kernel vectors", counts, curves)


def face_features(pictures: Any) -> Floats:
    """16x16 grey values, each picture brought to mean 0 and deviation 1."""
    small = [
        cv2.resize(p.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA) for p in pictures
    ]
    rows = np.reshape(small, (len(small), 256)).astype(np.float64)
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-6)


def face_trial(faces: Floats, others: Floats, negatives: int, seed: int) -> dict[str, float]:
    """100 labelled faces; 100 + 100 unlabelled pictures; 100 + 100 more to test on."""
    rng = np.random.default_rng(seed)
    faces, others = rng.permutation(faces), rng.permutation(others)
    rows = np.vstack(
        [faces[200:300], others[200 : 200 + negatives], faces[100:200], others[100:200]]
    )
    labels = np.repeat([1, 0, -1], [100, negatives, 200])
    test, truth = np.vstack([faces[:100], others[:100]]), np.repeat([1, 0], 100)
    kdem = KDEM(n_vectors=200, random_state=seed).fit(rows, labels)
    assert kdem.projection_.basis is not None
    kbda = KBDA(kdem.projection_.basis.kernel.width, random_state=seed).fit(rows, labels)
    # The share of faces among the labels says nothing of the test set: both assume even odds.
    distances = kdem.gaussians_.distances(kdem.transform(test))
    margins = {"KDEM": distances[:, 0] - distances[:, 1], "KBDA": kbda.decision_function(test)}
    errors = {name: 100 * np.mean((margin > 0) != truth) for name, margin in margins.items()}
    return errors | {
        f"{name}, 1 - AUC": 100 * (1 - roc_auc_score(truth, margin))
        for name, margin in margins.items()
    }


def figure_2(data: Path, plots: Path) -> None:
    with np.load(data / "cbcl.npz") as pictures:
        faces, others = face_features(pictures["face"]), face_features(pictures["nonface"])
    counts = [5, 10, 20, 50, 100, 200]
    curves: dict[str, list[float]] = {}
    for count in counts:
        trials = [face_trial(faces, others, count, seed) for seed in range(SPLITS)]
        for name in trials[0]:
            curves.setdefault(name, []).append(float(np.mean([trial[name] for trial in trials])))
    print_table("Figure 2: error on faces, %", ["negatives", *counts], formatted(curves))
    plot(plots / "figure-2.png", "negatives", counts, {k: curves[k] for k in ("KDEM", "KBDA")})


PARTS: dict[str, Callable[[Path, Path], None]] = {
    "table-1": table_1,
    "figure-1": figure_1,
    "figure-2": figure_2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ida/ and cbcl.npz")
    parser.add_argument("plots", type=Path, help="the folder to write the figures to")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    arguments.plots.mkdir(parents=True, exist_ok=True)
    for name in [arguments.only] if arguments.only else PARTS:
        PARTS[name](arguments.data, arguments.plots)


if __name__ == "__main__":
    main()
