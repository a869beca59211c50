"""Starts gatecld and its clients for a test, and ends them after it."""

import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager

from tests.helpers.commands import PRELUDE, gatecl
from tests.helpers.paths import RELEASE
from tests.helpers.rigs import running

ADD = "kernel void add(global uint *values) { values[get_global_id(0)] += ADDEND; }"


def started(*command, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    return running(*command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.02)
    return result


def listens(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


class Daemon:
    def __init__(self, process, path):
        self.process, self.path, self.address = process, path, f"unix:{path}"

    def status(self):
        return json.loads(gatecl("status", "--json", GATECL_REMOTE=self.address).stdout)

    def board(self):
        return self.status()["boards"][0]["driver"]

    def client(self, script, **settings):
        """A Python script that runs beside the test."""
        return started(sys.executable, "-uc", PRELUDE + textwrap.dedent(script), GATECL_REMOTE=self.address, **settings)


@contextmanager
def daemon_at(path, *flags, **settings):
    with started(RELEASE / "gatecld", "--socket", path, *flags, **settings) as process:
        eventually(lambda: process.poll() is not None or listens(socket.AF_UNIX, str(path)))
        assert process.poll() is None
        yield Daemon(process, path)


def build_add(folder, addend, *flags):
    (folder / "add.cl").write_text(ADD)
    gatecl("build", folder / "add.cl", f"-DADDEND={addend}", *flags, "-o", folder / f"{addend}.gclbin")
    return folder / f"{addend}.gclbin"
