"""Finding the original and the very object: `python -m benchmarks.matching DATA WORK`.

docs/matching.md gives the protocol. Collections and the peers' indexes are kept in WORK.
"""

import argparse
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from app.collection import Collection
from app.ingest.scan.run import scan
from app.models.train import retrain
from app.search.query import Query, Result, search
from app.settings import Settings
from app.store.labels import set_labels
from benchmarks import matching_peers as peers
from benchmarks.matching_edits import COMMON, FURTHER, SHARED, Scene, jpeg
from learning.evaluation.metrics import average_precision

SETS = ("corel1k", "ucmerced", "grocery", "objects", "corel5k")
NOT_HELD = 600
LABELS_PER_CLASS = 10


class Asked(NamedTuple):
    kind: str
    source: Path  # the picture that it was made from
    data: bytes


class Library:
    """A collection of copies of the given files."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        self.files, self.collection = files, Collection(Settings(data_dir=folder / "data"))
        if not (copies := folder / "copies").exists():
            copies.mkdir()
            for number, file in enumerate(files):
                (copies / f"{number}.jpg").write_bytes(file.read_bytes())
            scan(self.collection, copies)
            self.collection.index.refresh()

    def find(self, data: bytes, k: int = 20, **options: object) -> list[Result]:
        return search(self.collection, Query(lambda: data, k=k, **options)).results

    def file_of(self, result: Result) -> Path:
        return self.files[int(Path(result.name).stem)]

    def first(self, data: bytes, **options: object) -> Path | None:
        return next(map(self.file_of, self.find(data, 1, **options)), None)

    def train(self) -> None:
        """With ten labels for each folder of the sets that have one for each class."""
        with self.collection.database.write() as (connection, state):
            if state.model_id:
                return
            members = defaultdict(list)
            for image_id, name in connection.exec_driver_sql("SELECT id, name FROM images"):
                if "corel5k" not in (file := self.files[int(Path(name).stem)]).parts:
                    members[file.parent.name].append(image_id)
            chosen = {i: [name] for name, ids in members.items() for i in ids[:LABELS_PER_CLASS]}
            set_labels(connection, state, chosen)
        retrain(self.collection)


def opened(file: Path) -> Image.Image:
    return Image.open(file).convert("RGB")


def edited(held: list[Path], scene: Scene, count: int) -> Iterator[Asked]:
    for kind, edit in (COMMON | FURTHER).items():
        for file in scene.random.choice(held, count, replace=False):
            yield Asked(kind, file, jpeg(edit(opened(file), scene)))


def strangers(files: list[Path], scene: Scene) -> Iterator[Asked]:
    """Every second one is edited."""
    for number, file in enumerate(files):
        edit = list(COMMON.values())[number // 2 % len(COMMON)]
        yield Asked("", file, jpeg(edit(opened(file), scene)) if number % 2 else file.read_bytes())


def is_right(source: Path, found: Path | None) -> bool:
    return found is not None and (found == source or peers.show_one_scene(source, found))


def accuracy(queries: list[Asked], first: Callable[[bytes], Path | None]) -> dict[str, str]:
    right, seconds = defaultdict(list), []
    for kind, source, data in queries:
        start = time.thread_time()
        found = first(data)
        seconds.append(time.thread_time() - start)
        right[kind].append(is_right(source, found))
    means = {kind: np.mean(each) for kind, each in right.items()}
    means["**the first ten**"] = np.mean([means[kind] for kind in COMMON])
    shown = {kind: f"{mean:.3f}" if "*" in kind else f"{mean:.2f}" for kind, mean in means.items()}
    return shown | {"ms a query": f"{1000 * np.median(seconds):.1f}"}


def originals(library: Library, queries: list[Asked], work: Path, names: list[str]) -> None:
    first = library.first
    columns = {"Lookalike": accuracy(queries, first)}
    columns["`mode=match`"] = accuracy(queries, partial(first, mode="match"))
    if library.collection.database.state().model_id:
        columns = {
            "Lookalike": accuracy(queries, partial(first, mode="appearance")),
            "trained": columns["Lookalike"],
            "`mode=match`": columns["`mode=match`"],
        }
    columns["`match=false`"] = accuracy(queries, partial(first, match=False, mode="appearance"))
    for name in names:
        peer = peers.PEERS[name]()
        if not (saved := work / f"{name}.pickle").exists():
            start = time.thread_time()
            described = [peer.describe(file.read_bytes()) for file in library.files]
            saved.write_bytes(pickle.dumps((described, time.thread_time() - start)))
        described, seconds = pickle.loads(saved.read_bytes())
        peer.index(described)
        columns[name] = accuracy(queries, lambda data, p=peer: library.files[p.first(data)])
        columns[name]["ms an image"] = f"{1000 * seconds / len(described):.1f}"
    print("| |", " | ".join(columns), "|\n" + "| --- " * (len(columns) + 1) + "|")
    for row in [*columns["Lookalike"], "ms an image"]:
        print(f"| {row} |", " | ".join(each.get(row, "") for each in columns.values()), "|")


def not_held(library: Library, queries: list[Asked]) -> None:
    answered = [(q.source, f) for q in queries if (f := library.first(q.data, mode="match"))]
    wrong = [pair for pair in answered if not is_right(*pair)]
    print(f"Of {len(queries)} pictures left out, {len(answered) - len(wrong)} have a repeat or the")
    print(f"same scene in the collection, and {len(wrong)} got another match:")
    for source, found in wrong:
        print("   ", *(Path(*each.parts[-3:]) for each in (source, found)))


def shared(folder: Path, files: list[Path], scene: Scene) -> None:
    """Half of the pictures are held and half are not, and all have the same addition."""
    for number, (kind, add) in enumerate(SHARED.items()):
        made = [folder / f"{number}-{n}.jpg" for n in range(len(files))]
        folder.mkdir(exist_ok=True)
        for path, file in zip(made, files, strict=True):
            path.write_bytes(jpeg(add(opened(file).resize((384, 256)), scene), 90))
        library = Library(folder / str(number), held := made[::2])
        source = dict(zip(made, files, strict=True))
        answers = {path: library.first(path.read_bytes(), mode="match") for path in made[1::2]}
        false = sum(
            bool(f) and not is_right(source[path], source[f]) for path, f in answers.items()
        )
        found = sum(
            library.first(jpeg(opened(path).reduce(2)), mode="match") == path for path in held
        )
        print(f"Sharing {kind}: {false} of {len(held)} match falsely; {found} copies are found")


def products(data: Path, work: Path) -> None:
    shots = sorted((data / "products/catalogue").glob("*.jpg"))
    library = Library(work / "products", shots + sorted((data / "corel5k").rglob("*.jpg")))
    photos = sorted((data / "products/photos").rglob("*.jpg"))
    for options in ({}, {"match": False}):
        firsts = [
            (library.first(each.read_bytes(), **options), each.parent.name) for each in photos
        ]
        right = np.mean([found.stem == name for found, name in firsts])
        print(f"The right product first, {options or 'by default'}: {right:.3f}")


def by_class(data: Path, work: Path) -> None:
    """mAP over the whole order, for a twentieth of each set against the rest."""
    for name in SETS[:4]:
        files = sorted((data / name).rglob("*.jpg"))
        library = Library(work / name, [each for n, each in enumerate(files) if n % 20])
        library.train()
        for mode in ("appearance", "auto"):
            means = [
                np.mean([_precision(library, file, mode=mode, match=match) for file in files[::20]])
                for match in (False, True)
            ]
            print(f"mAP, {name}, {mode}: {means[0]:.4f} without matching, {means[1]:.4f} with it")


def _precision(library: Library, file: Path, **options: object) -> float:
    found = library.find(file.read_bytes(), len(library.files), **options)
    return average_precision(np.array([library.file_of(r).parent == file.parent for r in found]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parts = ["originals", "not-held", "shared", "products", "classes"]
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts)
    parser.add_argument("--peers", nargs="*", default=list(peers.PEERS), choices=list(peers.PEERS))
    parser.add_argument("--queries", type=int, default=100, help="for each edit")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--untrained", action="store_true")
    given = parser.parse_args()
    data, work, random = given.data.resolve(), given.work, np.random.default_rng(given.seed)
    files = [file for name in SETS for file in sorted((data / name).rglob("*.jpg"))]
    files = list(np.random.default_rng(given.seed).permutation(files))
    others, held = files[:NOT_HELD], files[NOT_HELD:]
    scene = Scene(random, lambda: opened(random.choice(others)))
    (own := work / f"seed-{given.seed}").mkdir(parents=True, exist_ok=True)
    if {"originals", "not-held"} & set(given.parts):
        library = Library(own / "all", held)
    if "originals" in given.parts:
        if not given.untrained:
            library.train()
        originals(library, list(edited(held, scene, given.queries)), own, given.peers)
    if "not-held" in given.parts:
        not_held(library, list(strangers(others, scene)))
    if "shared" in given.parts:
        distinct = [each for each in others if "grocery" not in each.parts][:200]
        shared(own / "shared", distinct, Scene(np.random.default_rng(given.seed), scene.other))
    if "products" in given.parts:
        products(data, work)
    if "classes" in given.parts:
        by_class(data, work)


if __name__ == "__main__":
    main()
