"""`evaluate`: class folders in, a comparison of methods out."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from app.errors import Invalid, NotFound, Unavailable
from app.ingest.extract import extract_on
from app.ingest.folder_labels import NO_CLASS
from app.ingest.pipeline import batches
from app.ingest.scan.read import read_file
from app.ingest.scan.roots import resolved
from app.ingest.scan.walk import size_of, walk
from app.progress import Progress, part
from app.settings import Settings
from app.store.text import readable
from app.store.vectors import unpack
from features.registry import identify, load
from learning.evaluation.open_protocol import OpenRow, evaluate_open
from learning.evaluation.protocol import Row, evaluate


@dataclass
class Evaluation:
    images: int
    classes: int
    features: str
    seeds: int
    rows: list[Row] | list[OpenRow]


def evaluate_folder(
    settings: Settings,
    folder: Path,
    labels_per_class: Sequence[int],
    seeds: int,
    methods: Sequence[str] | None,
    open_protocol: bool,
    progress: Progress,
) -> Evaluation:
    features = identify(settings.features or "classic", settings.neural_model)
    described = _describe(settings, features, folder, part(progress, 0, 0.1))
    labels = [label for label, _ in described]
    if len(set(labels)) < 2:
        raise Invalid(f"{folder} needs at least two sub-folders of pictures, one for each class.")
    try:
        rows = (evaluate_open if open_protocol else evaluate)(
            unpack([descriptor for _, descriptor in described]),
            labels,
            load(features).names,
            blocks=load(features).blocks,
            labels_per_class=labels_per_class,
            seeds=seeds,
            progress=part(progress, 0.1, 1),
            **({"methods": methods} if methods else {}),
        )
    except ValueError as error:
        raise Invalid(str(error)) from error
    return Evaluation(len(labels), len(set(labels)), features, seeds, rows)


def figures_of(row: Row | OpenRow) -> dict[str, float | None]:
    """By their titles."""
    if isinstance(row, Row):
        return {"accuracy": row.accuracy, "precision at 20": row.precision_at_20, "mAP": row.map}
    return {
        "AP": row.average_precision,
        "precision": row.precision,
        "recall": row.recall,
        "F1": row.f1,
    }


def plotter(path: Path) -> Callable[[Sequence[Row | OpenRow]], None]:
    """What draws rows to `path`. Asked for first, so that a long run does not end in an error."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise Unavailable("A plot needs the `plot` extra, which is missing.") from None
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise Invalid(f"{path} needs an ending that names a format, such as .png, .svg or .pdf.")

    def draw(rows: Sequence[Row | OpenRow]) -> None:
        first, *_, last = figures_of(rows[0])
        for axes, title in zip(figure.subplots(1, 2), (first, last), strict=True):
            for number, method in enumerate(dict.fromkeys(row.method for row in rows)):
                own = [
                    (r.labels_per_class, figures_of(r)[title]) for r in rows if r.method == method
                ]
                axes.plot(*zip(*own, strict=True), marker="osD^v"[number % 5], label=method)
            axes.set(
                xlabel="labels a class",
                ylabel=title,
                xticks=sorted({r.labels_per_class for r in rows}),
            )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        figure.savefig(path, dpi=130)

    return draw


def _describe(
    settings: Settings, features: str, folder: Path, progress: Progress
) -> list[tuple[str, bytes]]:
    """The class and the descriptor of each picture in a sub-folder."""
    if not os.path.isdir(top := resolved(folder)):
        raise NotFound(f"{folder} is not a folder.")
    stamps = walk(top, resolved(settings.data_dir), None).stamps
    folders = {
        path: readable(os.path.relpath(path, top)).split(os.sep)[:-1] for path in sorted(stamps)
    }
    paths = [
        path for path, own in folders.items() if own and not NO_CLASS.fullmatch(own[0].lower())
    ]
    described, done = [], 0
    with ThreadPoolExecutor(settings.threads) as pool:
        for batch in batches(paths, lambda path: size_of(stamps[path])):
            progress(done / len(paths), "Describing pictures")
            read = pool.map(partial(read_file, settings.max_file_mb), batch)
            files = {readable(os.path.relpath(f.path, top)): f.data for f in read if f.digest}
            pictures = extract_on(pool, features, settings.max_pixels, files).pictures
            described += [(name.split(os.sep)[0], p.descriptor) for name, p in pictures.items()]
            done += len(batch)
    return described
