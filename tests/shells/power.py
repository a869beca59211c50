"""Stands in for the loader: `power.py FOLDER BITSTREAM` ends the simulated board, with its port, and starts it anew."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def switch_off(folder):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        os.killpg(int((folder / "process").read_text()), signal.SIGKILL)
    for name in ["process", "ready", "port"]:
        (folder / name).unlink(missing_ok=True)


def switch_on(folder):
    switch_off(folder)
    python = Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools/cocotb/bin/python")
    with (folder / "simulation.log").open("a") as log:
        print("loaded", file=log, flush=True)
        command = [python, Path(__file__).with_name("simulation.py"), "run", folder]
        board = subprocess.Popen(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, start_new_session=True)
    (folder / "process").write_text(str(board.pid))
    while not (folder / "ready").exists():
        assert board.poll() is None, (folder / "simulation.log").read_text()
        time.sleep(0.05)


if __name__ == "__main__":
    switch_on(Path(sys.argv[1]))
