"""Large collections, made from real descriptors and loaded through the real store.

Each image is a crop of a photograph, or a mixture of three crops, two of them of one class. A
tenth of the photographs stay out, as queries.
"""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import insert

from app.collection import Collection
from app.models.train import retrain
from app.settings import CORES, Settings
from app.store.images import insert_images
from app.store.keypoints import insert_keypoints
from app.store.labels import set_labels
from app.store.metadata import index_metadata
from app.store.pictures import digest_of
from app.store.tables import descriptors, pictures
from app.store.text import name_columns
from app.store.vectors import pack
from features.image.decode import decode
from features.image.thumbnail import thumbnail
from features.local.keypoints import STORED, extract_keypoints, unpack_keypoints
from features.phash import fingerprint
from features.registry import identify, load

FEATURES = identify("classic")
CROPS_PER_PHOTO = 4
LABELS_PER_CLASS = 10
BATCH = 10_000


def split_photos(folder: Path) -> tuple[list[Path], list[Path]]:
    """The JPEGs in class folders of 50 or more, as (for the collection, queries)."""
    classes = [sorted(each.glob("*.jpg")) for each in sorted(folder.resolve().rglob("*/"))]
    photos = [photo for members in classes if len(members) >= 50 for photo in members]
    return [photo for n, photo in enumerate(photos) if n % 10], photos[::10]


def build_collection(data_dir: Path, photos_folder: Path, size: int, train: bool = True) -> None:
    """Fill `data_dir`, unless that has been done. The crops are kept beside it, for other sizes."""
    done = data_dir / "built"
    if not done.exists():
        shutil.rmtree(data_dir, ignore_errors=True)
    collection = Collection(Settings(data_dir=data_dir))
    if not done.exists():
        store = data_dir.parent / "crops"
        crops = _crops(split_photos(photos_folder)[0], store)
        for batch in _batches(crops, size):
            _load(collection, store, crops, **batch)
        collection.index.refresh()
        collection.keypoints.refresh()
        done.touch()
    if train and collection.database.state().model_id is None:
        retrain(collection)
    collection.index.refresh()  # in case that its format has changed
    collection.close()


def _crops(photos: list[Path], store: Path) -> dict[str, Any]:
    def describe(number: int) -> tuple[Any, int, Any]:
        random = np.random.default_rng(number)
        sides = random.uniform(0.5, 1, 2)
        corner = random.uniform(0, 1 - sides)
        data = photos[number // CROPS_PER_PHOTO].read_bytes()
        picture = decode(data, crop=(*corner.tolist(), *(corner + sides).tolist()))  # type: ignore[arg-type]
        (store / str(number)).write_bytes(thumbnail(picture))
        keypoints = np.resize(unpack_keypoints(extract_keypoints(picture.pixels)), STORED.points)
        return load(FEATURES).describe([picture])[0], fingerprint(picture), keypoints

    if not (saved := store / "described.npz").exists():
        store.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(CORES) as pool:
            vectors, prints, keypoints = zip(
                *pool.map(describe, range(CROPS_PER_PHOTO * len(photos))), strict=True
            )
        classes = np.repeat([photo.parent.name for photo in photos], CROPS_PER_PHOTO)
        np.savez(saved, vectors=vectors, prints=prints, keypoints=keypoints, classes=classes)
    return dict(np.load(saved))


def _batches(crops: dict[str, Any], size: int) -> Iterator[dict[str, Any]]:
    """First the labelled crops, then the other crops, then mixtures."""
    random, vectors = np.random.default_rng(0), crops["vectors"]
    class_of = np.unique(crops["classes"], return_inverse=True)[1]
    by_class, counts = np.argsort(class_of, kind="stable"), np.bincount(class_of)
    starts = np.cumsum(counts) - counts
    labelled = np.concatenate(
        [
            by_class[
                start
                + CROPS_PER_PHOTO * random.permutation(count // CROPS_PER_PHOTO)[:LABELS_PER_CLASS]
            ]
            for start, count in zip(starts, counts, strict=True)
        ]
    )
    plain = np.concatenate([labelled, random.permutation(np.setdiff1d(by_class, labelled))])
    centre = vectors.mean(axis=0)
    radii = np.linalg.norm(vectors - centre, axis=1)
    for first in range(0, size, BATCH):
        numbers = np.arange(first, min(first + BATCH, size))
        main = plain[numbers % len(plain)]
        mate = by_class[starts[class_of[main]] + random.integers(counts[class_of[main]])]
        parents = np.column_stack([main, mate, random.integers(len(vectors), size=len(main))])
        weights = random.dirichlet([3, 2, 1], len(main)).astype(np.float32)
        weights[numbers < len(plain)] = 1, 0, 0
        mixed = np.einsum("ij,ijk->ik", weights, vectors[parents]) - centre
        # Averages crowd the centre; put each back as far out as its parents lie.
        mixed *= ((weights * radii[parents]).sum(axis=1) / np.linalg.norm(mixed, axis=1))[:, None]
        from_mate = np.packbits(random.random((len(main), 64)) > weights[:, :1], axis=1).view(
            np.int64
        )[:, 0]
        prints = crops["prints"][main] & ~from_mate | crops["prints"][mate] & from_mate
        yield {
            "numbers": numbers,
            "sources": main,
            "vectors": mixed + centre,
            "prints": prints,
            "keypoints": np.where(
                (numbers < len(plain))[:, None],
                crops["keypoints"][main],
                _unseen(crops["keypoints"], len(main), random),
            ),
            "labelled": len(labelled),
        }


def _unseen(real: Any, count: int, random: np.random.Generator) -> Any:
    """Pictures of real keypoints, drawn at random, each with an eighth of its bits flipped."""
    drawn = real.ravel()[random.integers(real.size, size=(count, real.shape[1]))]
    for part in ("key", "code"):
        noise = random.integers(
            np.iinfo(kind := drawn[part].dtype).max, size=(3, *drawn.shape), dtype=kind
        )
        drawn[part] ^= np.bitwise_and.reduce(noise)
    return drawn


def _load(
    collection: Collection,
    store: Path,
    crops: dict[str, Any],
    *,
    numbers: Any,
    sources: Any,
    vectors: Any,
    prints: Any,
    keypoints: Any,
    labelled: int,
) -> None:
    picture_rows, descriptor_rows, image_rows = [], [], []
    for number, source, vector, print_ in zip(
        numbers.tolist(), sources.tolist(), pack(vectors), prints.tolist(), strict=True
    ):
        digest, kind = digest_of(str(number).encode()), str(crops["classes"][source])
        name = f"{number // 1000 % 10}/{kind}/{number}.jpg"
        shape = {"media_type": "image/jpeg", "size": 30_000, "width": 384, "height": 256}
        picture_rows.append({"id": number + 1, "digest": digest, "fingerprint": print_, **shape})
        descriptor_rows.append({"picture_id": number + 1, "features": FEATURES, "vector": vector})
        image_rows.append(
            name_columns(name)
            | {"picture_id": number + 1, "uploaded": False, "path": f"/photos/{name}".encode()}
            | {"metadata": {"price": number * 7919 % 1000, "product": source // CROPS_PER_PHOTO}}
        )
        # A link to the main crop's thumbnail, since a million copies would take 15 GB.
        folder = f"{collection.settings.data_dir}/thumbnails/{digest[:2]}"
        os.makedirs(folder, exist_ok=True)
        os.link(f"{store}/{source}", f"{folder}/{digest}")
    with collection.database.write() as (connection, state):
        connection.execute(insert(pictures), picture_rows)
        connection.execute(insert(descriptors), descriptor_rows)
        found = {n + 1: row.tobytes() for n, row in zip(numbers.tolist(), keypoints, strict=True)}
        insert_keypoints(connection, state, found)
        ids = insert_images(connection, state, image_rows)
        kinds = zip(ids, numbers, crops["classes"][sources].tolist(), strict=True)
        set_labels(connection, state, {i: [kind] for i, number, kind in kinds if number < labelled})
        index_metadata(
            connection, {i: row["metadata"] for i, row in zip(ids, image_rows, strict=True)}
        )
