"""Other ways to find an original, and the judge of whether two photos show one scene."""

import io
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path

import cv2
import faiss
import numpy as np
from PIL import Image

faiss.omp_set_num_threads(1)


def _opened(data: bytes, mode: str, side: int) -> Image.Image:
    image = Image.open(io.BytesIO(data))
    image.draft(mode, (side, side))
    return image.convert(mode)


def _at_area(data: bytes, side: int) -> np.ndarray:
    image = _opened(data, "L", side)
    scale = side / np.sqrt(image.width * image.height)
    return np.asarray(image.resize([round(scale * each) for each in image.size]))


class Hash:
    """The nearest in Hamming distance, to the query in any of its eight turns and mirrorings."""

    def index(self, described):
        self.flat = faiss.IndexBinaryFlat(8 * len(described[0]))
        self.flat.add(np.array(described))

    def first(self, data):
        distances, rows = self.flat.search(np.array(self.variants(data)), 1)
        return rows[distances.argmin(), 0]


class PHash(Hash):
    def describe(self, data):
        return self._bits(self._small(data))

    def variants(self, data):
        small = self._small(data)
        return [self._bits(np.rot90(each, k)) for each in (small, small.T) for k in range(4)]

    def _small(self, data):
        return np.float32(_opened(data, "L", 64).resize((32, 32), Image.Resampling.LANCZOS))

    def _bits(self, small):
        low = cv2.dct(np.ascontiguousarray(small))[:8, :8]
        return np.packbits(low > np.median(low))


class Pdq(Hash):
    def __init__(self):
        import pdqhash

        self.library = pdqhash

    def describe(self, data):
        return np.packbits(self.library.compute(np.array(_opened(data, "RGB", 256)))[0])

    def variants(self, data):
        hashes = self.library.compute_dihedral(np.array(_opened(data, "RGB", 256)))[0]
        return [np.packbits(each) for each in hashes]


class Dino:
    """DINOv2-small, as Lookalike's `neural` features run it."""

    def __init__(self):
        import torch

        from features.registry import identify, load

        torch.set_num_threads(1)
        self.features = load(identify("neural"))

    def describe(self, data):
        from features.image.decode import decode

        return self.features.describe([decode(data)])[0]

    def index(self, described):
        self.vectors = np.array(described)

    def first(self, data):
        return np.linalg.norm(self.vectors - self.describe(data), axis=1).argmin()


def _root_sift(grey, count):
    points, descriptors = cv2.SIFT_create().detectAndCompute(grey, None)
    best = np.argsort([-each.response * each.size**0.75 for each in points])[:count]
    if not len(best):
        return np.empty((0, 3), np.float32), np.empty((0, 128), np.float32)
    frames = np.float32([(*points[i].pt, points[i].angle) for i in best])
    return frames, np.sqrt(descriptors[best] / (descriptors[best].sum(axis=1)[:, None] + 1e-9))


class Sift:
    """64 of OpenCV's keypoints an image in FAISS; neighbours vote, and RANSAC checks the best."""

    def describe(self, data):
        frames, descriptors = _root_sift(_at_area(data, 150), 64)
        return frames, descriptors.astype(np.float16)

    def index(self, described):
        frames, descriptors = zip(*described, strict=True)
        self.owners = np.repeat(np.arange(len(frames)), list(map(len, frames)))
        self.frames, vectors = np.vstack(frames), np.vstack(descriptors, dtype=np.float32)
        self.lists = faiss.index_factory(128, "PCAR48,IVF1024,PQ24x4fs")
        self.lists.train(vectors[:: len(vectors) // 50_000 + 1])
        self.lists.add(vectors)
        faiss.extract_index_ivf(self.lists).nprobe = 8

    def first(self, data):
        grey, best = _at_area(data, 240), (0, 0)
        for frames, descriptors in (_root_sift(each, 600) for each in (grey, grey[:, ::-1].copy())):
            distances, found = self.lists.search(descriptors, 8)
            weights, found = (distances[:, -1:] - distances).ravel(), found.ravel()
            owners, own = self.owners[found], np.repeat(frames, 8, axis=0)
            turns = np.rint((own[:, 2] - self.frames[found, 2]) / 30) % 12
            votes = Counter()
            for owner, turn, weight in zip(owners, turns, weights, strict=True):
                votes[owner, turn] += weight
            for owner in {owner for (owner, _), _ in votes.most_common(10)}:
                if (rows := (owners == owner) & (weights > 0)).sum() >= 3:
                    pair = self.frames[found[rows], :2], own[rows, :2]
                    inliers = cv2.estimateAffine2D(*pair, ransacReprojThreshold=6, maxIters=300)[1]
                    distinct = len(set(found[rows][inliers.ravel() > 0]))
                    best = max(best, (distinct, owner))
        return best[1]


PEERS = {"pHash": PHash, "PDQ": Pdq, "DINOv2": Dino, "SIFT": Sift}


@lru_cache(maxsize=64)
def _all_sift(file: Path, mirrored: bool):
    grey = _at_area(file.read_bytes(), 256)
    return _root_sift(grey[:, ::-1].copy() if mirrored else grey, 1_500)


@cache
def show_one_scene(first: Path, second: Path) -> bool:
    """The judge shares no code with Lookalike: 15 distinct SIFT matches fit one homography."""
    frames, descriptors = _all_sift(first, False)
    for mirrored in (False, True):
        other_frames, others = _all_sift(second, mirrored)
        if min(len(frames), len(other_frames)) < 15:
            continue
        likeness = descriptors @ others.T
        best, (runner_up, top) = likeness.argmax(axis=1), np.sort(likeness, axis=1)[:, -2:].T
        mutual = likeness.argmax(axis=0)[best] == np.arange(len(best))
        if (kept := mutual & (1 - top < 0.64 * (1 - runner_up))).sum() >= 15:
            points = frames[kept, :2]
            inliers = cv2.findHomography(points, other_frames[best[kept], :2], cv2.RANSAC, 4)[1]
            if len(np.unique(points[inliers.ravel() > 0].round(), axis=0)) >= 15:
                return True
    return False
