"""After an install, nothing that a newcomer does first waits for the compiler."""

import subprocess

from tests.drawing import fill_folder
from tests.running import COMMAND, process_environment, wait_until


def test_the_first_add_compiles_what_searching_and_training_need(tmp_path):
    cache, photos = tmp_path / "numba", fill_folder(tmp_path / "photos", 4)
    settings = {"NUMBA_CACHE_DIR": str(cache), "LOOKALIKE_DATA_DIR": str(tmp_path / "data")}

    def start(*arguments):
        environment = process_environment(settings)
        process = subprocess.Popen([COMMAND, *arguments], env=environment, start_new_session=True)
        assert process.wait() == 0
        return process

    def compiled():
        return {path.name for path in cache.rglob("*.nbc")}

    def ended(group):
        listed = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines()
        return all(int(own) != group or state[0] == "Z" for own, state in map(str.split, listed))

    adding = start("add", photos, "--labels", "folders")
    wait_until(lambda: ended(adding.pid))
    before = compiled()
    start("train")
    start("search", photos / "boxes/2.jpg")
    assert before
    assert compiled() - before == set()
