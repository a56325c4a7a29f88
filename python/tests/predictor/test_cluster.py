"""Runs `on_cluster.py` in namespaces of its own, since Ray looks for outside addresses."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


def isolation():
    """A prefix that gives a command only loopback, and ends its descendants when it ends."""
    if not shutil.which("unshare"):
        pytest.skip("there is no `unshare` to make a network namespace with")
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    prefix = ["unshare", *user, "--net", "--pid", "--mount-proc", "--kill-child"]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"no network namespace can be made: {trial.stderr.strip()}")
    return prefix


def test_on_a_ray_cluster():
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed")
    script = Path(__file__).with_name("on_cluster.py")
    # Ray's sockets go in here, and pytest's own folders are too long for a socket's name.
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*isolation(), sys.executable, script, scratch],
            env=os.environ | {"HOME": scratch, "RAY_USAGE_STATS_ENABLED": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stdout[-20_000:]
    assert "every check passed" in done.stdout
