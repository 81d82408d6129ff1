"""A place for numba's compiled kernels. With nowhere to write, it fails at import."""

import atexit
import os
from contextlib import suppress
from pathlib import Path

_TEMPORARY = "lookalike-numba-"


def ensure_kernel_cache() -> None:
    """numba tries NUMBA_CACHE_DIR, the installation and the user's cache. We add two more."""
    if _writable(Path(__file__).parents[1] / "features" / "__pycache__"):
        return
    import shutil
    import tempfile

    from platformdirs import user_cache_path

    chosen = os.environ.get("NUMBA_CACHE_DIR")
    with suppress(RuntimeError):  # the user has no home at all
        if (chosen and _writable(Path(chosen))) or _writable(user_cache_path("numba")):
            return
    data = os.path.expanduser(os.environ.get("LOOKALIKE_DATA_DIR", ""))
    if os.access(data, os.W_OK):
        folder = os.path.join(os.path.abspath(data), "numba")
    else:
        # The cache holds pickles, so it must not have a name that another user could take first.
        folder = tempfile.mkdtemp(prefix=_TEMPORARY)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = folder


def is_temporary() -> bool:
    """Whether the cache goes when this process ends."""
    return Path(os.environ.get("NUMBA_CACHE_DIR", "")).name.startswith(_TEMPORARY)


def _writable(folder: Path) -> bool:
    """Whether it can be written, or made. Nothing is created."""
    nearest = next((each for each in (folder, *folder.parents) if os.path.exists(each)), "")
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)
