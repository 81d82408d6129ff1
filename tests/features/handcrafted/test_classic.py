"""What `classic` adds, on drawings of known answer and against slow, plain oracles."""

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, ndimage

from features.handcrafted import (
    autocorrelation,
    classic,
    color,
    derivatives,
    feature_maps,
    grain,
    ltp,
    patches,
    region_covariance,
)
from features.handcrafted.planes import BORDER, make_planes
from tests.features.drawing import flat, noise, stripes


def named(square):
    return dict(zip(classic.NAMES, classic.describe(np.ascontiguousarray(square)), strict=True))


@pytest.mark.parametrize(
    ("rgb", "name"),
    [
        ((255, 0, 0), "light_vivid_red"),
        ((150, 200, 255), "light_pale_azure"),
        ((0, 80, 10), "dark_vivid_green"),
        ((250, 250, 245), "grey5"),
        ((9, 0, 0), "grey0"),
    ],
)
def test_a_flat_colour_is_one_coherent_patch(rgb, name):
    borders, coherence = color.autocorrelogram(make_planes(flat(rgb)).hsv)
    assert not borders.any()
    assert coherence == pytest.approx([float(each == name) for each in color.COLORS], abs=0.01)


def test_a_chequerboard_is_all_border():
    cells = np.uint8([(255, 0, 0), (0, 0, 255)])[np.indices((64, 64)).sum(0) % 2]
    borders, coherence = color.autocorrelogram(make_planes(cells.repeat(2, 0).repeat(2, 1)).hsv)
    assert not coherence.any()
    assert borders[borders > 0] ** 2 == pytest.approx([0.5, 0.5], abs=0.02)


def test_local_ternary_patterns_match_a_plain_count():
    planes, expected = make_planes(noise(2)), []
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    for level, threshold in ltp.THRESHOLDS.items():
        grey = planes.pyramid[level][BORDER:-BORDER, BORDER:-BORDER]
        for sign in (1, -1):
            counts = np.zeros(10)
            for y in range(1, len(grey) - 1, max(len(grey) // 32, 1)):
                for x in range(1, len(grey) - 1):
                    bits = [sign * (grey[y + v, x + u] - grey[y, x]) > threshold for v, u in ring]
                    changes = sum(bits[i] != bits[i - 1] for i in range(8))
                    counts[sum(bits) if changes <= 2 else 9] += 1
            expected.extend(np.sqrt(counts / counts.sum()))
    assert ltp.histograms(planes) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("level", [0, 1])
def test_derivatives_match_plain_filters(level):
    plane = make_planes(noise(3)).pyramid[level]
    grey = plane[BORDER:-BORDER, BORDER:-BORDER].astype(float)

    def filtered(down, across):
        return ndimage.correlate(grey, np.outer(down, across), mode="mirror")

    scharr, smooth, first, second = (
        np.r_[3, 10, 3] / 16,
        np.r_[1, 2, 1] / 4,
        [-0.5, 0, 0.5],
        [1, -2, 1],
    )
    dx, dy = filtered(scharr, first), filtered(first, scharr)
    xx, yy, xy = filtered(smooth, second), filtered(second, smooth), filtered(first, first)
    magnitude, angle = np.hypot(dx, dy), np.arctan2(dy, dx)
    sine, cosine = np.sin(angle), np.cos(angle)
    along_edge = np.where(
        magnitude > 1e-4, 2 * (xx * sine**2 - 2 * xy * sine * cosine + yy * cosine**2), xx + yy
    )
    waves = [magnitude * wave(turns * angle) for turns in (2, 4) for wave in (np.cos, np.sin)]
    maps = [
        magnitude,
        *waves,
        dy,
        np.maximum(xx + yy, 0),
        np.maximum(-xx - yy, 0),
        abs(along_edge),
        grey,
    ]
    cell = len(grey) // 32
    pooled = np.empty((derivatives.CHANNELS, 32, 32), np.float32)
    derivatives.pool_derivatives(plane, pooled)
    assert np.abs(pooled - np.reshape(maps, (10, 32, cell, 32, cell)).mean((2, 4))).max() < 0.05


def test_log_covariance_matches_scipy():
    maps = feature_maps.compute(
        feature_maps.pool(make_planes(noise(4) // 2 + stripes(20, 0.05) // 2))
    )
    means, diagonal, off_diagonal = region_covariance.log_covariance(maps)
    expected = linalg.logm(np.eye(len(maps)) + np.cov(maps, bias=True) / region_covariance.FLOOR)
    assert means == pytest.approx(maps.mean(axis=1))
    assert diagonal == pytest.approx(expected.diagonal(), abs=1e-3)
    upper = expected[np.triu_indices(len(maps), 1)]
    assert off_diagonal == pytest.approx(upper / (abs(upper) + 0.2), abs=5e-3)


def test_layout_features_say_what_their_names_say():
    sky_over_sand = np.vstack([flat((60, 90, 200))[:64], flat((240, 220, 120))[:64]])
    upright, upside_down = named(sky_over_sand), named(sky_over_sand[::-1])
    for name in ("yellowness_with_low", "lightness_with_low", "lighter_below"):
        assert upright[name] > 0 > upside_down[name]
    spot = flat(100)
    spot[40:88, 40:88] = (200, 50, 70)
    assert named(spot)["redness_with_rim"] < 0 < named(spot)["redness"]


def test_structure_features_say_what_their_names_say():
    assert named(stripes(0, 0.1))["upright"] > 0 > named(stripes(90, 0.1))["upright"]
    for angle in (0, 25, 45):
        lines, clutter = named(stripes(angle, 0.1)), named(noise(5))
        for name in ("fine_parallel", "coarse_parallel", "fine_square", "coarse_square", "aligned"):
            assert lines[name] > 2 * abs(clutter[name])


def test_shape_knows_an_outline_in_any_colour_and_a_little_shifted():
    def of(draw, ground, ink, shift=0):
        square = flat(ground)
        draw(square, shift, ink)
        return classic.describe(square)[-classic.BLOCKS["shape"] :]

    def disc(square, shift, ink):
        cv2.circle(square, (64 + shift, 64), 40, ink, -1)

    def box(square, shift, ink):
        cv2.rectangle(square, (26 + shift, 26), (102 + shift, 102), ink, -1)

    for own, other in ((disc, box), (box, disc)):
        first = of(own, 90, (200, 200, 200))
        alike = np.linalg.norm(first - of(own, (220, 220, 90), (20, 30, 160), shift=4))
        assert alike < 0.6 * np.linalg.norm(first - of(other, 90, (200, 200, 200)))


@pytest.mark.parametrize("angle", [0, 45, 90, 135])
def test_grain_names_the_direction_and_fineness_of_stripes(angle):
    coarse, fine = named(stripes(angle, 0.12)), named(stripes(angle, 0.42))
    for found in (coarse, fine):
        strongest = max(grain.GREY_NAMES, key=found.get).split("_")
        assert abs((int(strongest[-1]) - angle + 90) % 180 - 90) < 25
    assert coarse[f"coarse_edge_{angle}"] > fine[f"coarse_edge_{angle}"]
    assert coarse[f"fine_light_line_{angle}"] < fine[f"fine_light_line_{angle}"]


@pytest.mark.parametrize("centre", [True, False])
def test_patches_and_their_code_match_plain_numpy(centre):
    maps = np.random.default_rng(0).normal(size=(3, 20, 20)).astype(np.float32)
    windows = sliding_window_view(maps, (4, 4), (1, 2))[:, ::3, ::3].reshape(3, -1, 16)
    windows = (windows - centre * windows.mean(axis=2, keepdims=True)).transpose(0, 2, 1)
    expected = windows.reshape(48, -1) / np.sqrt((windows**2).sum(axis=(0, 1)) + 2)
    found = patches.cut_patches(maps, 4, 3, centre, 2.0)
    assert found == pytest.approx(expected, abs=1e-5)
    excess = np.array([found, -found]) - 1.2 * np.sqrt((found**2).mean(axis=0))
    assert pytest.approx(excess.clip(0).mean(axis=2), abs=1e-5) == patches.signed_means(found).T


def test_autocorrelations_ignore_a_turn_but_tell_stripes_from_clutter():
    def of(square):
        found = named(square)
        return np.array([found[name] for name in autocorrelation.NAMES])

    drawing = noise(4) // 2 + stripes(20, 0.05) // 2
    apart = np.linalg.norm(of(drawing) - of(noise(5)))
    assert np.linalg.norm(of(drawing) - of(np.rot90(drawing))) < 0.1 * apart
    assert np.linalg.norm(of(drawing) - of(noise(4) // 2 + stripes(65, 0.05) // 2)) < 0.5 * apart
