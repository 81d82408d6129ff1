"""A client that openapi-python-client makes from the API's reference can do the whole job."""

import subprocess
import sys
from pathlib import Path

from tests.drawing import fill_folder
from tests.running import TOKEN, Server, process_environment


def test_the_documented_flow_runs_through_a_generated_client(servers, tmp_path):
    photos = sorted(fill_folder(tmp_path / "photos", 5).glob("*/*.jpg"))
    (config := tmp_path / "config.json").write_text('{"post_hooks": []}')
    settings = {"LOOKALIKE_DATA_DIR": str(tmp_path / "data"), "LOOKALIKE_ADMIN_TOKEN": TOKEN}
    with Server(settings) as server:
        generator = Path(servers["SERVERS_BIN"], "openapi-python-client")
        options = "--meta", "none", "--config", config, "--fail-on-warning"
        source = "--url", f"{server.url}/openapi.json"
        subprocess.run([generator, "generate", *source, *options], cwd=tmp_path, check=True)
        flow = Path(__file__).with_name("generated_flow.py")
        environment = process_environment({"PYTHONPATH": str(tmp_path)})
        subprocess.run(
            [sys.executable, flow, server.url, TOKEN, *photos], env=environment, check=True
        )
