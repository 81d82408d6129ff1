"""Real drives, small enough to fill."""

import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def mounted(folder, size="8m", source=None):
    """A tmpfs at `folder`, or the folder `source` once more."""
    folder.mkdir(parents=True, exist_ok=True)
    what = ["--bind", source] if source else ["-t", "tmpfs", "-o", f"size={size}", "tmpfs"]
    try:
        subprocess.run(["mount", *what, folder], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the right to mount a tmpfs: root, on Linux")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
