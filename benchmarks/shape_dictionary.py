"""Learns features/handcrafted/shape.npy: `python -m benchmarks.shape_dictionary`.

The words are spherical k-means centres of whitened pieces of contour (Coates and Ng, 2012). The
pictures are those of `keypoint_basis`, so no benchmark's photos take part.
"""

import cv2
import numpy as np
from PIL import Image
from skimage import data

from benchmarks.keypoint_basis import SAMPLES, picture
from features.handcrafted import feature_maps, shape
from features.handcrafted.planes import make_planes

WORDS, COMPONENTS = 192, 48


def learn_dictionary():
    random = np.random.default_rng(0)
    photos = [Image.fromarray(getattr(data, name)()).convert("L") for name in SAMPLES[:6]]
    drawn = []
    for _ in range(400):
        grey = cv2.resize(picture(random, photos), (128, 128), interpolation=cv2.INTER_AREA)
        pooled = feature_maps.pool(make_planes(np.dstack([grey] * 3)))
        drawn.append(shape.pieces(shape.edge_maps(pooled)))
    pieces = np.hstack(drawn).T
    mean, (variances, axes) = pieces.mean(axis=0), np.linalg.eigh(np.cov(pieces.T))
    whitening = axes / np.sqrt(variances + 0.4 * variances.mean()) @ axes.T
    white = (pieces - mean) @ whitening
    words = random.choice(white, WORDS)
    for _ in range(12):
        responses = white @ (words / np.linalg.norm(words, axis=1, keepdims=True)).T
        words = (responses * (responses == responses.max(axis=1, keepdims=True))).T @ white
    filters = np.float32(words / np.linalg.norm(words, axis=1, keepdims=True) @ whitening)
    offsets = (filters @ mean)[:, None]
    codes = np.vstack([shape.pool_codes(filters @ each - offsets) for each in drawn])
    components = np.linalg.eigh(np.cov(codes.T))[1][:, ::-1][:, :COMPONENTS]
    return np.hstack([filters, offsets, components]).astype(np.float16)


if __name__ == "__main__":
    np.save(shape.DICTIONARY, learn_dictionary())
