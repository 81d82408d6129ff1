"""The paper's 40 numbers, on drawings of known answer and against slow, plain oracles."""

import colorsys

import numpy as np
import pytest
from scipy import ndimage, sparse

from features.handcrafted import color, gabor, waterfilling
from features.handcrafted.planes import BORDER, make_planes
from tests.features.drawing import flat, noise, stripes


def gabor_oracle(grey, frequency, angle):
    """Manjunath and Ma's formulas for 4 orientations, as one dense complex filter."""
    sine = np.sin(np.pi / 8)
    ratio, q = (1 + sine) / (1 - sine), 2 * np.log(2)
    sigma_u = (ratio - 1) * frequency / ((ratio + 1) * np.sqrt(q))
    sigma_v = np.tan(np.pi / 8) * np.sqrt(frequency**2 / q - sigma_u**2)
    y, x = np.mgrid[-4:5, -4:5]
    turned = (x + 1j * y) * np.exp(-1j * np.radians(angle))
    envelope = np.exp(-2 * np.pi**2 * ((sigma_u * turned.real) ** 2 + (sigma_v * turned.imag) ** 2))
    envelope /= envelope.sum()
    wave = envelope * np.exp(2j * np.pi * frequency * turned.real)
    response = ndimage.convolve(grey.astype(complex), wave - envelope * wave.sum(), mode="mirror")
    return np.abs(response)[:: gabor.ROW_STEP]


def test_gabor_moments_match_dense_filters():
    planes = make_planes(noise(0) // 2 + stripes(30, 0.2) // 2)
    expected = [
        moment(gabor_oracle(level[BORDER:-BORDER, BORDER:-BORDER], frequency, angle))
        for level, frequency in zip(planes.pyramid, gabor.FREQUENCIES, strict=False)
        for moment in (np.mean, np.std)
        for angle in gabor.ANGLES
    ]
    assert gabor.gabor_moments(planes) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("scale", "frequency"), [("fine", 0.3), ("coarse", 0.134)])
@pytest.mark.parametrize("angle", gabor.ANGLES)
def test_stripes_excite_the_filter_named_for_them(scale, frequency, angle):
    moments = gabor.gabor_moments(make_planes(stripes(angle, frequency)))
    assert gabor.NAMES[moments.argmax()] == f"gabor_{scale}_{angle}_mean"


def test_gabor_filters_ignore_flat_grey():
    assert gabor.gabor_moments(make_planes(flat(255))).max() < 1e-3


def hsv_moments(pixels):
    return dict(zip(color.MOMENT_NAMES, color.hsv_moments(make_planes(pixels).hsv), strict=True))


def test_hsv_moments_match_colorsys():
    cells = noise(1, 64, 64) // np.uint8([1, 2, 3])
    hue, saturation, value = np.transpose(
        [colorsys.rgb_to_hsv(*c) for c in cells.reshape(-1, 3) / 255]
    )
    weights = np.minimum(saturation * value / 0.05, 1)
    count = weights.sum() + 0.02 * len(hue)
    resultant = (weights * np.exp(2j * np.pi * (hue - 1 / 3))).sum()
    expected = [
        np.angle(resultant) / np.pi * abs(resultant) / count,
        np.sqrt((weights.sum() - abs(resultant)) / count),
        *(moment(channel) for channel in (saturation, value) for moment in (np.mean, np.std)),
    ]
    assert [*hsv_moments(cells.repeat(2, 0).repeat(2, 1)).values()] == pytest.approx(
        expected, abs=0.003
    )


def test_hues_either_side_of_red_average_to_red():
    moments = hsv_moments(np.vstack([flat((255, 0, 12))[:64], flat((255, 12, 0))[:64]]))
    assert moments["hue_mean"] == pytest.approx(
        hsv_moments(flat((255, 0, 0)))["hue_mean"], abs=0.01
    )
    assert moments["hue_std"] < 0.05


def test_grey_has_no_hue():
    assert hsv_moments(flat(128))["hue_mean"] == hsv_moments(flat(128))["hue_std"] == 0
    on_grey = hsv_moments(np.vstack([flat((0, 0, 255))[:64], flat(128)[:64]]))
    assert on_grey["hue_mean"] == pytest.approx(
        hsv_moments(flat((0, 0, 255)))["hue_mean"], abs=0.02
    )


def edges(*rows):
    return np.array([[255 * (mark == "#") for mark in row] for row in rows], np.uint8)


@pytest.mark.parametrize(
    ("shape", "water_time_forks_loops"),
    [
        (edges("#########"), (9, 9, 0, 0)),
        (np.eye(9, dtype=np.uint8) * 255, (9, 9, 0, 0)),
        (edges(*["#...."] * 4, "#####"), (9, 9, 0, 0)),
        (edges("#########", *["....#...."] * 4), (13, 9, 1, 0)),
        (edges(*["....#...."] * 4, "#########", *["....#...."] * 4), (17, 9, 2, 0)),
        (edges("#####", *["#...#"] * 3, "#####"), (16, 9, 1, 1)),
    ],
    ids=["line", "diagonal", "L", "T", "plus", "square"],
)
def test_water_filling_of_known_shapes(shape, water_time_forks_loops):
    assert waterfilling.flood(shape).tolist() == [list(water_time_forks_loops)]


def flood_oracle(marks):
    """The same from graph theory: forks are the leaves of the breadth-first tree, less one."""
    points = np.argwhere(marks)
    links = np.zeros((len(points), len(points)), bool)
    for i, j in np.argwhere(np.abs(points[:, None] - points).max(axis=2) == 1):
        (y, x), (v, u) = points[i], points[j]
        links[i, j] = y == v or x == u or not (marks[y, u] or marks[v, x])
    count, labels = sparse.csgraph.connected_components(links)
    for members in (np.flatnonzero(labels == label) for label in range(count)):
        steps = sparse.csgraph.shortest_path(links, unweighted=True, indices=members[0])[members]
        parents = sparse.csgraph.breadth_first_order(links, members[0])[1]
        leaves = len(np.setdiff1d(members, parents))
        loops = links[members].sum() // 2 - len(members) + 1
        yield [len(members), steps.max() + 1, leaves - 1, loops]


@pytest.mark.parametrize("seed", range(8))
def test_water_filling_matches_graph_theory(seed):
    marks = np.random.default_rng(seed).random((14, 17)) < 0.15 + 0.05 * seed
    assert waterfilling.flood(marks.astype(np.uint8) * 255).tolist() == list(flood_oracle(marks))


def test_the_18_numbers_of_two_straight_edges_and_a_box():
    grey = np.zeros((128, 128), np.uint8)
    grey[:, 100:110], grey[20:32, 20:32] = 200, 200
    found = dict(zip(waterfilling.NAMES, waterfilling.water_filling(grey), strict=True))
    assert 16 < found.pop("fill_time_at_max_forks") <= 32
    assert {name: value for name, value in found.items() if value} == {
        "max_fill_time": 128,
        "max_forks": 1,
        "fill_time_count_4": 1,
        "fill_time_count_6": 2,
        "fill_time_forks_4": 1,
    }
