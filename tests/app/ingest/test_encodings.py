"""Ordinary files in many encodings, scanned and then searched by one another."""

from fnmatch import fnmatch

import pytest

from app.ingest.scan.run import scan

pytestmark = pytest.mark.one_backend
# The derived files were made from the first landscape.
GROUPS = [
    ["derived/rgb*", "exif-orientation/*"],
    ["derived/grey*"],
    ["derived/cutout*"],
    ["pillow/g4_orientation_*"],
    ["pillow/transparent.*"],
    ["pillow/16bit.*"],
    ["pillow/flower.*", "pillow/tiff_strip_ycbcr_*"],
    ["avif-samples/red-at-12*"],
]
REFUSED = ["*/rgb32bf.bmp", "*/avif-samples/*alpha*"]


def matching(names, patterns):
    return {name for name in names if any(fnmatch(name, pattern) for pattern in patterns)}


def test_every_file_retrieves_its_own_picture(api, shared_data):
    folder = shared_data / "formats"
    failed = {each.path for each in scan(api.collection, folder).failures}
    assert failed == matching(failed, REFUSED)
    names = api.images()

    def results(name, k):
        # Matching would rightly put the grey and cut-out versions of the landscape among the rest.
        return api.search((folder / name).read_bytes(), k=k, match=False)["results"]

    for patterns in GROUPS:
        group = matching(names, patterns)
        assert len(group) > 1
        for name in group:
            assert {each["name"] for each in results(name, len(group))} == group, name
    interlaced = matching(names, ["pngsuite/basi*"])
    assert interlaced
    for name in interlaced:
        scores = {each["name"]: each["score"] for each in results(name, 20)}
        assert scores[name.replace("basi", "basn")] == max(scores.values())
