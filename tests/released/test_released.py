"""What each release stored opens, whole, and gives the same answers."""

import hashlib
import json
import tarfile
from pathlib import Path

import pytest

from tests.released.write import answers, serve


def assert_holds(old, new):
    """Fields may be added, and numbers may differ as processors' rounding does."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(value, new[name])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, abs=0.005) if isinstance(old, float) else old)


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_released_data_folder_opens(release, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with serve(tmp_path) as server:
        assert_holds(json.loads((tmp_path / "answers.json").read_text()), answers(server, tmp_path))
        for image in server.api.get("/images").json()["items"]:
            path = f"/images/{image['id']}"
            digest = hashlib.sha256(server.api.get(f"{path}/file").content).hexdigest()
            assert digest == server.api.get(path).json()["sha256"]
        assert server.finished(server.api.post("/admin/retrain").json())["status"] == "succeeded"
