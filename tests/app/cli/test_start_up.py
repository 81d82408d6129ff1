"""What a command imports is most of the time that it takes on a few pictures."""

import subprocess
import sys

from tests.drawing import draw
from tests.running import process_environment

LISTING = """
import atexit, sys
from app.cli.main import main
atexit.register(lambda: print(*sys.modules))
main()
"""


def test_commands_import_only_what_they_use(tmp_path):
    def imported(*arguments):
        environment = process_environment({"LOOKALIKE_DATA_DIR": str(tmp_path / "data")})
        command = [sys.executable, "-c", LISTING, *map(str, arguments)]
        return set(subprocess.check_output(command, env=environment, text=True).split())

    first, second = tmp_path / "first.jpg", tmp_path / "second.jpg"
    first.write_bytes(draw(seed=1))
    second.write_bytes(draw(seed=2))
    assert {"alembic", "numba"} <= imported("add", first)
    imported("search", second)  # by now, the kernels are compiled
    slow = {"alembic", "faiss", "numba.np.arraymath", "scipy.linalg", "scipy.special", "sklearn"}
    assert not slow & imported("search", second)
    assert not slow & imported("add", second)
    assert not {"numpy", "PIL", *slow} & imported("add", second)


def test_numpy_is_not_imported_before_the_command_limits_its_threads():
    code = "import sys, app.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
