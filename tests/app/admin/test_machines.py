"""Other people's machines: no fitting Python, nowhere to write, a swept /dev/shm, a terminal."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from app.logs import PlainFormatter
from tests.drawing import draw, fill_folder
from tests.running import Server

pytestmark = pytest.mark.one_backend
CHECKOUT = Path(__file__).parents[3]
NO_USER = "import pwd; pwd.getpwuid = {}.__getitem__"  # as in a container under any user id


@pytest.fixture
def make(tmp_path):
    """Runs the Makefile in an empty project. Gives the status and our lines, without make's."""
    shutil.copy(CHECKOUT / "Makefile", tmp_path)
    (tmp_path / "constraints.txt").touch()
    (tmp_path / "pyproject.toml").write_text("[build-system]\nrequires = ['no-wheel']\n")
    offline = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1"}

    def make(*arguments):
        done = subprocess.run(
            ["make", *arguments], cwd=tmp_path, env=offline, capture_output=True, text=True
        )
        return done.returncode, [n for n in done.stderr.splitlines() if not n.startswith("make")]

    return make


def python_with(path, change):
    """Our Python, which seems to be another."""
    start = f"import sqlite3, sys; {change}; exec(sys.argv[2])"
    path.write_text(f"#!/bin/sh\nexec {sys.executable} -c '{start}' \"$@\"\n")
    path.chmod(0o755)
    return path


def test_make_says_in_one_line_that_no_python_fits(make, tmp_path):
    old = python_with(tmp_path / "old", "sys.version_info = (3, 9, 6)")
    rhel = python_with(tmp_path / "rhel", "sqlite3.sqlite_version_info = (3, 34, 1)")
    for python in (old, rhel, "absent"):
        status, [line] = make("run", f"PYTHON={python}")
        assert status
        assert "Python 3.11 to 3.14" in line
        assert not (tmp_path / ".venv").exists()


def test_make_replaces_a_bad_environment_and_names_a_failed_install(make, tmp_path):
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("python", "pip"):
        python_with(programs / name, "sys.version_info = (3, 9, 6)")
    (tmp_path / ".venv/pyvenv.cfg").touch()
    status, [line] = make("run", f"PYTHON=absent {sys.executable}")
    assert (programs / "python").is_symlink()
    assert status
    assert "Cannot install for Python 3." in line
    assert "no-wheel" in (tmp_path / ".venv/install.log").read_text()


@pytest.mark.parametrize(("data_dir", "home"), [("data", ""), ("absent", "home")])
def test_kernels_compile_with_no_home_and_a_read_only_install(tmp_path, data_dir, home):
    # Files stand where numba wants folders, since permissions do not stop root.
    (tmp_path / "app").mkdir()
    (tmp_path / "features").mkdir()
    (tmp_path / "data").mkdir()
    for name in ("__init__.py", "kernel_cache.py"):
        shutil.copy(CHECKOUT / "app" / name, tmp_path / "app")
    for name in ("features/__init__.py", "features/__pycache__", "home"):
        (tmp_path / name).touch()
    kernel = "import numba\n@numba.njit(cache=True)\ndef one(): return 1\n"
    (tmp_path / "features/kernel.py").write_text(kernel)
    code = f"{NO_USER}; import app, features.kernel as k; assert k.one() == 1"
    variables = {"LOOKALIKE_DATA_DIR": data_dir, "TMPDIR": str(tmp_path)}
    variables |= {"HOME": str(tmp_path / home)} if home else {}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=variables, check=True)
    assert bool(list(tmp_path.rglob("*.nbi"))) == (data_dir == "data")
    assert not (tmp_path / "absent").exists()


def test_with_no_home_the_data_folder_is_asked_for():
    command = [sys.executable, "-c", f"{NO_USER}; from app.cli.main import main; main()", "status"]
    done = subprocess.run(command, cwd=CHECKOUT, env={}, capture_output=True, text=True)
    assert done.stderr == "Error: This user has no home folder: set LOOKALIKE_DATA_DIR.\n"


def test_losing_the_metrics_folder_fails_nothing_and_counting_resumes(environment, tmp_path):
    photos = fill_folder(tmp_path / "photos", per_kind=1)
    with Server(environment | {"LOOKALIKE_SCAN_ROOTS": str(photos)}) as server:
        [child, *_] = psutil.Process(server.process.pid).children()
        folder = child.environ()["PROMETHEUS_MULTIPROC_DIR"]
        shutil.rmtree(folder, ignore_errors=True)
        job = server.finished(server.api.post("/admin/scan", json={"path": str(photos)}).json())
        assert job["result"]["added"] == 3
        shutil.rmtree(folder, ignore_errors=True)
        assert server.api.get(f"{server.url}/metrics").is_success
        server.api.post("/search", files={"file": draw()}).raise_for_status()
        assert 'count{stage="rank"} 1.0' in server.api.get(f"{server.url}/metrics").text
    shutil.rmtree(folder)


def test_a_name_forges_no_log_line_and_steers_no_terminal():
    name = "a\nERROR forged\x1b[2J\x9b\u202e.jpg"
    trace = (ValueError, ValueError(name), None)
    record = logging.LogRecord("app", logging.ERROR, "", 0, "Skipped %s", (name,), trace)
    first, *others = PlainFormatter().format(record).splitlines()
    assert first == r"Skipped a\nERROR forged\x1b[2J\x9b\u202e.jpg"
    assert others
    assert all(line.startswith("    ") and line.isprintable() for line in others)
