import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from features import registry
from features.image.decode import decode
from features.image.resize import resize
from features.phash import fingerprint
from tests.features.drawing import copies, encoded, flat, noise, page, photographs, picture, stripes

NEAR = 0.25


@pytest.fixture(params=["classic", "paper"])
def features(request):
    return registry.load(registry.identify(request.param))


def different_bits(one, other):
    return ((fingerprint(one) ^ fingerprint(other)) % 2**64).bit_count()


def test_identities_and_sizes():
    assert registry.identify("neural", "owner/model") == "neural-1:owner/model"
    assert registry.identify("classic") == registry.latest("classic-1") == "classic-2"
    for name, size in (("paper-1", 40), ("classic-1", 436), ("classic-2", 856)):
        features = registry.load(name)
        assert features is registry.load(name)
        assert len(set(features.names)) == sum(features.blocks.values()) == size
        assert features.describe([]).shape == (0, size)


@pytest.mark.parametrize("identity", ["classic-0", "sift-1", "sift-None", "decoding-1", ""])
def test_an_unknown_set_is_refused(identity):
    with pytest.raises(registry.FeaturesUnavailable, match="no feature set"):
        registry.load(identity)
    with pytest.raises(registry.FeaturesUnavailable, match="classic, paper, neural"):
        registry.identify(identity)


def test_naming_a_set_imports_nothing_heavy_and_classic_never_imports_torch():
    program = """if True:
        import sys
        from features import registry
        registry.identify("neural")
        assert not {"numpy", "cv2", "numba", "PIL"} & set(sys.modules)
        registry.load(registry.identify("classic"))
        assert not {"torch", "transformers"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_descriptors_are_finite_and_the_same_on_any_thread(features):
    hard = [
        flat(0),
        flat(255),
        flat((255, 0, 255)),
        flat(7, 1),
        noise(0, 1, 900),
        stripes(0, 0.5, 127),
    ]
    pictures = [picture(pixels) for pixels in (*hard, *map(noise, range(10)))]
    together = features.describe(pictures)
    assert together.dtype == np.float32
    assert np.abs(together).max() < 4
    with ThreadPoolExecutor(4) as pool:
        apart = list(pool.map(lambda each: features.describe([each])[0], pictures * 4))
    assert np.array_equal(apart, np.tile(together, (4, 1)))


def test_copies_are_near_and_unrelated_pictures_about_one_apart(features):
    originals = [picture(image) for image in photographs()]
    descriptors = features.describe(originals)
    unrelated = [np.linalg.norm(a - b) for a, b in itertools.combinations(descriptors, 2)]
    assert min(unrelated) > NEAR
    assert 0.7 < np.mean(unrelated) < 1.7
    for index, image in enumerate(photographs()):
        for kind, data in copies(image).items():
            distances = np.linalg.norm(descriptors - features.describe([decode(data)]), axis=1)
            assert distances.argmin() == index
            if kind != "90% crop":
                assert distances[index] < NEAR


def test_phash_joins_copies_and_parts_the_pages_of_one_book():
    images = [*photographs(), page(0), page(1), page(2, lines=3), page(3, lines=3)]
    originals = [picture(image) for image in images]
    assert all(-(2**63) <= fingerprint(each) < 2**63 for each in originals)
    assert min(different_bits(*pair) for pair in itertools.combinations(originals, 2)) > 7
    for image, original in zip(images, originals, strict=True):
        for kind in ("half size", "quality 60"):
            assert different_bits(original, decode(copies(image)[kind])) <= 7


def test_colour_and_brightness_alone_part_two_pictures(features):
    def product(fill):
        image = Image.new("RGB", (400, 400), "white")
        ImageDraw.Draw(image).ellipse((120, 100, 290, 300), fill)
        return image

    for pair in ((product((200, 40, 40)), product((30, 90, 220))), (flat(10), flat(245))):
        one, other = features.describe([decode(encoded(each)) for each in pair])
        assert np.linalg.norm(one - other) > NEAR


@pytest.mark.parametrize("side", [150, 200, 256, 330, 420, 700])
def test_resizing_averages_fine_stripes_away(side):
    assert resize(stripes(0, 0.45, side=side), 32, 32).std() < 10  # from 70
