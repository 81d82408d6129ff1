import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx

from benchmarks.through_http import before_and_after
from tests.drawing import fill_folder
from tests.running import COMMAND, TOKEN, Server, free_port, process_environment

CHECKOUT = Path(__file__).parents[2]


def test_retraining_lifts_the_search_on_real_photos(shared_data):
    before, after = before_and_after(shared_data / "corel1k", "paper", seed=0)
    assert after >= before + 0.10


def test_the_wheel_works_from_a_folder_with_an_app_of_its_own(tmp_path):
    home = tmp_path / "venv"
    venv.create(home)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", home / "bin/python"]
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True)
    subprocess.run([*pip, "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed; their .pth files, which lead to the checkout, are not read.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("raise RuntimeError('the wrong app')")
    photos = fill_folder(tmp_path / "photos")
    settings = {"LOOKALIKE_DATA_DIR": "data", "LOOKALIKE_ADMIN_TOKEN": TOKEN}
    settings |= {"LOOKALIKE_FEATURES": "paper"}
    command = home / "bin/lookalike"
    with Server(settings, "photos", command=(command, "serve"), cwd=tmp_path) as server:
        assert server.finished({"id": 1})["result"]["added"] == 12
        for path in ("/", "/static/js/main.js", "/docs"):
            assert server.api.get(server.url + path).is_success
    search = [command, "search", photos / "dots/1.jpg", "--json"]
    printed = subprocess.check_output(search, env=process_environment(settings), cwd=tmp_path)
    assert json.loads(printed)["results"][0]["name"] == "dots/1.jpg"


def test_the_demo_prints_a_link_that_works_at_once(tmp_path):
    environment = process_environment({"LOOKALIKE_DATA_DIR": str(tmp_path)})
    command = [COMMAND, "demo", "--port", str(free_port())]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url, token = demo.stdout.readline().split()[1].split("#token=")
            headers = {"Authorization": f"Bearer {token}"}
            answer = httpx.get(f"{url}api/v1/images/1/similar", headers=headers, timeout=60).json()
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert answer["model"] == 1
    assert {each["guess"]["label"] for each in answer["results"]} == {answer["prediction"]["label"]}
    assert [path.name for path in tmp_path.iterdir()] == ["demo"]
