"""The docs name every setting, command and route, and their examples run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from app.api.server import create_app
from app.cli.main import cli
from app.settings import Settings
from tests.drawing import draw, fill_folder
from tests.running import COMMAND, TOKEN, Server, process_environment

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def page(name):
    return (CHECKOUT / "docs" / name).read_text()


def manual():
    return "".join(path.read_text() for path in PAGES if path.name != "benchmarks.md")


def examples(name):
    """The blocks marked sh or python. Those marked text keep running, or install."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


@pytest.fixture
def run_examples(tmp_path):
    fill_folder(tmp_path / "photos", per_kind=12)
    (tmp_path / "query.jpg").write_bytes(draw(seed=99))
    [sheet] = re.findall(r"```csv\n(.*?)```", page("labels.md"), re.DOTALL)
    (tmp_path / "labels.csv").write_text(sheet)

    def run(name, settings):
        environment = process_environment(settings)
        environment["PATH"] = f"{Path(COMMAND).parent}:{environment['PATH']}"
        assert examples(name)
        for language, code in examples(name):
            shell = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
            subprocess.run([*shell, code], env=environment, cwd=tmp_path, check=True)

    return run


@pytest.mark.parametrize("name", ["usage.md", "labels.md", "notebooks.md", "words.md"])
def test_the_examples_of_commands_run(run_examples, name):
    run_examples(name, {"LOOKALIKE_DATA_DIR": "data"})


def test_the_api_examples_run(run_examples, tmp_path):
    settings = {"LOOKALIKE_DATA_DIR": str(tmp_path / "data"), "LOOKALIKE_ADMIN_TOKEN": TOKEN}
    with Server(settings, "--no-worker") as server:
        run_examples("api.md", {"API": f"{server.url}/api/v1", "TOKEN": TOKEN})


def test_every_setting_is_documented_and_no_other():
    documented = set(re.findall(r"LOOKALIKE_(\w+)", page("settings.md")))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_command_is_documented():
    documented = set(re.findall(r"(?:^|`)lookalike ([a-z][a-z-]*)", manual(), re.MULTILINE))
    assert documented == set(typer.main.get_command(cli).commands)


def test_every_route_is_documented_and_no_other(tmp_path):
    paths = create_app(Settings(data_dir=tmp_path)).openapi()["paths"]
    routes = {
        (method.upper(), re.sub(r"\{\w+\}", "{id}", path.removeprefix("/api/v1")))
        for path, methods in paths.items()
        for method in methods
        if path.startswith("/api/v1")
    }
    assert set(re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[^`?]+)`", manual())) == routes


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(source):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
        target = source.parent / file if file else source
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
