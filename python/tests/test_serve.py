"""`tench serve` inside the wheel, where Python has its own ideas about signals."""

import http.client
import json
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

MODEL = Path(__file__).parents[2] / "crates/tench-cli/tests/data/served"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_the_server(tmp_path, stop):
    program = tmp_path / "tensorflow_model_server"
    program.symlink_to(Path(sys.executable).with_name("tench"))
    command = [program, "--port=0", "--rest_api_port=auto", f"--model_base_path={MODEL}"]
    body = b'{"instances": [1.5]}'
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().removeprefix("REST: http://").strip()
            with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
                connection.putrequest("POST", "/v1/models/default:predict")
                connection.putheader("Content-Length", len(body))
                connection.putheader("Expect", "100-continue")
                connection.endheaders()
                assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
                server.send_signal(stop)
                connection.send(body)
                assert json.load(connection.getresponse()) == {"predictions": [3.0]}
            assert server.wait(60) == 0
        finally:
            server.kill()
