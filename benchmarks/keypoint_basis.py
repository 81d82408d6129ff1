"""Learns features/local/basis.npy: `python -m benchmarks.keypoint_basis`.

The projections are the directions in which descriptors differ most between points, relative to how
they differ between two views of one point (Mikolajczyk and Matas, 2007). The pictures are drawn,
or are scikit-image's public-domain samples, so no benchmark's photos take part.
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.linalg import eigh
from scipy.stats import ortho_group
from skimage import data

from features.local import descriptor
from features.local.detector import SIGMA, detect
from features.local.scale_space import scale_space

SAMPLES = ("astronaut", "camera", "coffee", "chelsea", "rocket", "coins", "brick", "grass", "text")
SIDE = 200
COMPONENTS = 40  # that the code's 64 bits are spread over
RIDGE = 0.1


def picture(random, photos):
    """Part of a photo, under shapes cut from other photos and under letters."""

    def part():
        photo = photos[random.integers(len(photos))]
        side = int(random.uniform(0.3, 1) * min(photo.size))
        left, top = (random.integers(each - side + 1) for each in photo.size)
        return photo.resize((2 * SIDE, 2 * SIDE), box=(left, top, left + side, top + side))

    canvas = part()
    for _ in range(random.choice([0, 4, 12])):
        mask = Image.new("L", canvas.size)
        corners = random.uniform(0, 2 * SIDE, 2) + random.normal(0, 50, (5, 2))
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), 255)
        canvas.paste(part(), mask=mask)
    for _ in range(random.choice([0, 0, 5])):
        text = "".join(map(chr, random.integers(48, 123, 8)))
        font = ImageFont.load_default(int(random.integers(16, 60)))
        ImageDraw.Draw(canvas).text(
            random.uniform(0, 300, 2), text, int(random.integers(256)), font
        )
    return np.asarray(canvas.reduce(2))


def described(grey, count):
    octaves = scale_space(grey)
    points, angles = descriptor.orient(octaves, detect(octaves, count), 1.0)
    return points, angles, descriptor.describe(octaves, points, angles)


def two_views(grey, random):
    """The descriptors of the points that are found again in a warped and spoiled copy."""
    linear = (np.eye(2) + random.normal(0, 0.13, (2, 2))) * random.uniform(0.7, 1.3)
    warp = np.column_stack([linear, (np.eye(2) - linear) @ [SIDE / 2, SIDE / 2]])
    other = cv2.warpAffine(grey, warp, (SIDE, SIDE), borderValue=int(random.integers(256)))
    other = cv2.GaussianBlur(other, (0, 0), random.uniform(0.2, 1.2)) / 255
    other = 255 * other ** random.uniform(0.6, 1.5) + random.normal(0, 3, other.shape)
    (p, a, first), (q, b, second) = (
        described(grey, 100),
        described(other.clip(0, 255).astype(np.uint8), 300),
    )
    sigma = p[:, SIGMA, None] * np.sqrt(np.linalg.det(linear))
    gaps = np.linalg.norm((p[:, :2] @ linear.T + warp[:, 2])[:, None] - q[:, :2], axis=2)
    turned = np.angle([1, 1j] @ linear @ [np.cos(a), np.sin(a)])
    same = (gaps < 0.8 * sigma) & (np.abs(np.log(q[:, SIGMA] / sigma)) < 0.3)
    rows, columns = np.nonzero(same & (np.cos(turned[:, None] - b) > 0.9))
    return first[rows], second[columns]


def learn_basis(pictures=500):
    random = np.random.default_rng(0)
    photos = [Image.fromarray(getattr(data, name)()).convert("L") for name in SAMPLES]
    views = [two_views(picture(random, photos), random) for _ in range(pictures)]
    first, second = (
        np.vstack([*side, *(each[:, descriptor.MIRRORED] for each in side)]).astype(float)
        for side in zip(*views, strict=True)
    )
    noise = np.cov((first - second).T)
    noise += RIDGE * np.trace(noise) / len(noise) * np.eye(len(noise))
    axes = eigh(np.cov(first.T), noise)[1][:, ::-1][:, :COMPONENTS]
    odd = (axes[descriptor.MIRRORED] * axes).sum(axis=0) < 0
    # Partly whitened, so that the first components do not decide every bit.
    scaled = axes / np.sqrt((first @ axes).std(axis=0))
    frames = [
        group @ ortho_group.rvs(32, random_state=random)[: group.shape[1]]
        for group in (scaled[:, odd], scaled[:, ~odd])
    ]
    basis = np.hstack([axes[:, :32], *frames])
    return np.vstack([basis, -np.median(first @ basis, axis=0)]).astype(np.float16)


if __name__ == "__main__":
    np.save(Path(descriptor.__file__).with_name("basis.npy"), learn_basis())
