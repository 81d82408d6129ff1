import io

import numpy as np
import pytest
from PIL import Image

from app.images import duplicates
from app.progress import silent
from tests.drawing import draw


def groups(api, **parameters):
    page = api.ok("GET", "/duplicates", params=parameters)
    return [(g["exact"], [image["name"] for image in g["images"]]) for g in page["items"]]


def test_exact_and_near_copies_are_grouped(api):
    assert api.run_job("/admin/duplicates")["result"] == {"groups": 0}
    ids = api.fill()
    api.upload(draw("dots", 0), "same.jpg", key="again")
    api.upload(draw("dots", 1, size=(320, 240)), "larger.jpg")
    api.upload(draw("dots", 1, format="WEBP"), "other.webp")
    assert api.ok("GET", "/duplicates")["stale"]
    assert api.run_job("/admin/duplicates")["result"] == {"groups": 2}
    near = (False, ["larger.jpg", "dots/1.jpg", "other.webp"])
    assert groups(api) == [(True, ["dots/0.jpg", "same.jpg"]), near]
    assert groups(api, limit=1, offset=1) == [near]
    api.ok("DELETE", f"/images/{ids['dots/0.jpg']}")
    page = api.ok("GET", "/duplicates")
    assert (groups(api), page["total"], page["stale"]) == ([near], 1, False)


@pytest.mark.one_backend
def test_one_design_in_other_colours_is_no_copy(api):
    grey = Image.open(io.BytesIO(draw())).convert("L")
    dark = Image.new("L", grey.size)
    for name, planes in {"red": (grey, dark, dark), "green": (dark, grey, dark)}.items():
        Image.merge("RGB", planes).save(file := io.BytesIO(), "PNG")
        api.upload(file.getvalue(), name)
    assert api.run_job("/admin/duplicates")["result"] == {"groups": 0}


def test_close_fingerprints_are_found_among_many_without_comparing_all_pairs():
    random = np.random.default_rng(0)
    prints = random.integers(0, 2**64, 20_000, np.uint64)
    for row in range(500):
        flipped = sum(1 << int(bit) for bit in random.choice(64, row % 8, replace=False))
        prints[row + 500] = prints[row] ^ np.uint64(flipped)
    prints[10_000:] = 0  # blank pages
    pairs = duplicates._similar_fingerprints(prints, silent)
    assert sum(other == one + 500 for one, other in pairs[pairs[:, 0] < 500]) >= 495
    assert len(pairs) < 15 * len(prints)


@pytest.mark.one_backend
def test_of_equal_sizes_the_least_compressed_copy_comes_first(api):
    api.upload(draw(quality=90), "mail.jpg")
    api.upload(draw(format="TIFF"), "scan.tif")
    api.run_job("/admin/duplicates")
    assert groups(api) == [(False, ["scan.tif", "mail.jpg"])]
