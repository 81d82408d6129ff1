"""Temporary folders that are removed even if their process is killed: by the next one."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

PREFIX = ".lookalike-"
PATTERN = f"{PREFIX}{'[a-z0-9_]' * 8}/"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    for folder in abandoned_folders(parent):
        shutil.rmtree(folder, ignore_errors=True)
    with TemporaryDirectory(dir=parent, prefix=PREFIX) as name, FileLock(Path(name, "lock")):
        yield Path(name)


def is_restoring(data_dir: Path) -> bool:
    """Whether a live process has a folder here."""
    return bool(set(data_dir.glob(PATTERN)) - set(abandoned_folders(data_dir)))


def abandoned_folders(parent: Path) -> Iterator[Path]:
    for folder in parent.glob(PATTERN):
        with suppress(Timeout, OSError):
            # One that was made this moment has no lock yet.
            if any(folder.iterdir()) or folder.stat().st_mtime < time.time() - 60:
                with FileLock(folder / "lock", timeout=0):
                    pass
                yield folder
