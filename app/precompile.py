"""Compiles the kernels before anyone waits for them: `python -m app.precompile [PART...]`.

`make run` does so as it installs. After any other install, the first command that has to compile
starts the rest in the background.
"""

import io
import subprocess
import sys
from functools import cache

from app.kernel_cache import is_temporary


def describing() -> None:
    import numpy as np
    from PIL import Image

    from features.handcrafted import classic
    from features.image.readers.jpeg_eighth import read_eighth

    classic.describe(noise := np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8))
    Image.fromarray(noise).save(file := io.BytesIO(), "JPEG")
    (opened := Image.open(file)).draft(None, (16, 16))
    read_eighth(file.getvalue(), opened)


def keypoints() -> None:
    import numpy as np

    from features.local.keypoints import extract_keypoints

    extract_keypoints(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))


@cache
def matching() -> None:
    import numpy as np

    from features.local.geometry import vote
    from features.local.keypoints import extract_keypoints, seek
    from features.local.pairs import match_pictures
    from features.local.postings import build, merge, nearest

    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    postings = merge([build({1: extract_keypoints(noise)}, 2)])
    vote(sought := seek(noise), [nearest(postings, sought)])
    match_pictures(*[np.pad(noise, ((8, 8), (8, 8), (0, 0)))] * 2)  # on a backdrop


def learning() -> None:
    import numpy as np

    from learning.training import train

    rows = np.random.default_rng(0).random((20, 4), np.float32)
    train(rows, np.arange(20) % 2, "abcd", blocks={"first": 2, "second": 2})


def indexing() -> None:
    import numpy as np

    from app.index.inverted_lists import Neighbours

    rows = np.random.default_rng(0).random((100, 4), np.float32)
    built = Neighbours.build(np.arange(100), rows.__getitem__)
    for array in built:
        array.flags.writeable = False  # as in a mapped file
    built.search(None, rows[0], 1, 1)


PARTS = {part.__name__: part for part in (describing, keypoints, matching, learning, indexing)}


@cache
def compile_in_background() -> subprocess.Popen[bytes] | None:
    """The caller is busy with the first kernels itself. The child may outlive it by seconds."""
    return None if is_temporary() else _start("keypoints", "matching", "learning", "indexing")


def _start(*parts: str) -> subprocess.Popen[bytes]:
    # -P, or a folder named `app` or `features` where the user stands would be imported.
    command, quiet = [sys.executable, "-P", "-m", __spec__.name, *parts], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)


if __name__ == "__main__":
    other = None if sys.argv[1:] else _start("matching", "indexing")
    for name in sys.argv[1:] or ("learning", "describing"):
        PARTS[name]()
    sys.exit(other.wait() if other else 0)
