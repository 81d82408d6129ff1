"""Real files in many encodings: those that show the same picture must decode alike."""

import numpy as np
import pytest
from PIL import Image

from features import registry
from features.image.decode import PictureError, decode
from features.image.formats import format_of
from tests.features.drawing import difference

# Each group's pattern, its reference, and the mean difference in levels that its encodings allow.
GROUPS = [
    ("derived/rgb*", "rgb.png", 6),
    ("derived/grey*", "grey.png", 1),
    ("derived/cutout*", "cutout.png", 3),
    ("exif-orientation/Landscape_*", "Landscape_1.jpg", 3),
    ("pillow/g4_orientation_*", "g4_orientation_1.tif", 1),
    ("pillow/transparent.*", "transparent.png", 3),
    ("pillow/16bit.*", "16bit.cropped.tif", 0),
    ("pillow/flower.*", "flower.jpg", 4),
    ("pillow/rot?mir?.avif", "rot0mir0.avif", 9),  # each has its own caption
    # The AVIF pair's stored colours differ from the PNG's, before any profile.
    ("avif-samples/red-at-12*", "red-at-12-oclock-with-color-profile.png", 16),
    ("pngsuite/tb[bgr]n2c*", "tbrn2c08.png", 1),
    ("pngsuite/tb[bw]n0g*", "tbwn0g16.png", 6),
]
REFUSED = ("rgb32bf.bmp", "alpha-full.avif", "with-alpha.avifs")


@pytest.fixture(scope="module")
def pictures(shared_data):
    paths = [path for path in sorted(shared_data.glob("formats/*/*")) if "LICENSE" not in path.name]
    return {path: decode(path.read_bytes()) for path in paths if not path.name.endswith(REFUSED)}


def members(pictures, pattern):
    found = {path.name: each for path, each in pictures.items() if path.match(pattern)}
    assert len(found) > 1
    return found


@pytest.mark.parametrize(("pattern", "reference", "tolerance"), GROUPS)
def test_a_group_decodes_to_one_picture(pictures, pattern, reference, tolerance):
    group = members(pictures, pattern)
    wanted = group[reference]
    for name, each in group.items():
        assert (each.width, each.height) == (wanted.width, wanted.height), name
        gamut = 6 if "cmyk" in name else 0
        assert difference(each.square, wanted.square) <= tolerance + gamut, name


def test_interlacing_changes_nothing(pictures):
    plain = members(pictures, "pngsuite/basn*")
    for name, each in members(pictures, "pngsuite/basi*").items():
        assert np.array_equal(each.pixels, plain[name.replace("basi", "basn")].pixels)


@pytest.mark.parametrize("name", ["classic", "paper"])
def test_every_file_finds_its_own_picture(pictures, name):
    features = registry.load(registry.identify(name))
    groups = [members(pictures, pattern) for pattern, _, _ in GROUPS]
    references = features.describe([g[r] for g, (_, r, _) in zip(groups, GROUPS, strict=True)])
    for index, group in enumerate(groups):
        for file, descriptor in zip(group, features.describe([*group.values()]), strict=True):
            nearest = np.linalg.norm(references - descriptor, axis=1).argmin()
            # The derived colour pictures were made from Landscape_1.
            assert nearest == index or {nearest, index} == {0, 3}, file


def test_a_profile_that_swaps_the_channels_is_applied(shared_data, pictures):
    path = shared_data / "formats/wide-gamut/rgb-to-gbr-test.png"
    stored = np.asarray(Image.open(path).convert("RGB").reduce(4))
    shown = pictures[path].pixels
    assert difference(shown, stored) > 5
    assert min(difference(shown, np.roll(stored, shift, axis=2)) for shift in (1, 2)) < 2


def test_the_rest_is_refused_by_the_name_of_its_format(shared_data):
    paths = [path for path in shared_data.glob("formats/*/*") if path.name.endswith(REFUSED)]
    assert len(paths) == 5
    for path in paths:
        with pytest.raises(
            PictureError, match=f"{path.suffix[1:4].upper()}.* unsupported encoding"
        ):
            decode(path.read_bytes())


def test_the_first_bytes_tell_pictures_from_other_files(shared_data):
    for path in shared_data.glob("formats/*/*"):
        assert bool(format_of(path.read_bytes()[:32])) == ("LICENSE" not in path.name), path.name
