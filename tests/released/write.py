"""Keep a data folder of this release, with its answers: python -m tests.released.write"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.drawing import KINDS, draw
from tests.running import TOKEN, Server

READS = ("/status", "/images", "/models/1", "/admin/keys", "/jobs/1", "/images/2/similar")


def answers(server, folder):
    """`folder` holds query.jpg."""
    found = {path: server.api.get(path).raise_for_status().json() for path in READS}
    for options in ("", "mode=appearance", "where=price<4&group_by=product"):
        files = {"file": (folder / "query.jpg").read_bytes()}
        found[options] = (
            server.api.post(f"/search?{options}", files=files).raise_for_status().json()
        )
    return found


def serve(folder):
    return Server({"LOOKALIKE_DATA_DIR": str(folder / "data"), "LOOKALIKE_ADMIN_TOKEN": TOKEN})


def write(folder):
    (folder / "query.jpg").write_bytes(draw("boxes", 99, size=(80, 60)))
    with serve(folder) as server:
        for kind in KINDS:
            for n in range(6):
                fields = {"key": f"{kind}-{n}", "label": kind * (n < 4)}
                fields["metadata"] = json.dumps({"price": n, "product": f"{kind}-{n // 2}"})
                files = {"files": (f"{kind}/é{n}.jpg", draw(kind, n, size=(80, 60)))}
                server.api.post("/images", files=files, data=fields).raise_for_status()
        server.api.delete("/images/18").raise_for_status()
        server.api.post("/admin/keys", json={"name": "shop"}).raise_for_status()
        assert server.finished(server.api.post("/admin/retrain").json())["result"]["activated"]
        (folder / "answers.json").write_text(json.dumps(answers(server, folder)))
        server.process.terminate()
        server.process.wait()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name(version("lookalike"))), "xztar", scratch)
