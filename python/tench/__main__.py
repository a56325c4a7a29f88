"""The `tench` command, as the wheel installs it."""

import os
import signal
import sys

from tench._native import run_command


def main() -> int:
    # Python's handler would only be looked at once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Under the name of one of TensorFlow's tools, the command takes that tool's flags.
    name = os.path.basename(sys.argv[0])
    program = name if name in ("tensorflow_model_server", "tfcompile") else "tench"
    return run_command([program, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
