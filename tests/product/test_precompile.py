"""After an install, nothing that a newcomer does first waits for the compiler."""

import subprocess

import psutil

from tests.drawing import fill_folder
from tests.running import COMMAND, process_environment, wait_until


def test_the_first_add_compiles_what_searching_and_training_need(tmp_path):
    cache, photos = tmp_path / "numba", fill_folder(tmp_path / "photos", 4)
    settings = {"NUMBA_CACHE_DIR": str(cache), "LOOKALIKE_DATA_DIR": str(tmp_path / "data")}

    def start(*arguments):
        subprocess.run([COMMAND, *arguments], env=process_environment(settings), check=True)

    def compiled():
        return {path.name for path in cache.rglob("*.nbc")}

    def ended():
        """The child is the only process with this cache; one that has exited shows no variables."""
        every = psutil.process_iter(["environ"])
        return not any(str(cache) in (each.info["environ"] or {}).values() for each in every)

    start("add", photos, "--labels", "folders")
    wait_until(ended)
    before = compiled()
    start("train")
    start("search", photos / "boxes/2.jpg")
    assert before
    assert compiled() - before == set()
