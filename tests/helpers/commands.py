"""Runs gatecl, scripts and other commands in processes of their own."""

import os
import subprocess
import sys
import textwrap
import tomllib

from tests.helpers.paths import ACCEPTANCE, GATECL, RELEASE

# What a script that `python` runs may take for granted.
PRELUDE = """
import os, sys
import numpy as np
import pyopencl as cl
def open_queue(kind):
    device = cl.get_platforms()[0].get_devices(getattr(cl.device_type, kind.upper()))[0]
    return cl.CommandQueue(cl.Context([device]), properties=cl.command_queue_properties.PROFILING_ENABLE)
"""


def run(*command, ok=True, timeout=300, cwd=None, **settings):
    """Runs a command with `settings` added to its environment. It must succeed, or with `ok=False` fail."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=timeout, cwd=cwd,
                          env=os.environ | {name: str(value) for name, value in settings.items()}, check=False)
    assert done.returncode >= 0 and (done.returncode == 0) == ok, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def gatecl(*arguments, **options):
    return run(GATECL, *arguments, **options)


def manifest_of(binary):
    return tomllib.loads(gatecl("inspect", binary).stdout)


def edit(path, old, new):
    assert old in path.read_text(), f"{path} lacks {old!r}"
    path.write_text(path.read_text().replace(old, new))


def on_path():
    """A value of PATH on which a shell finds gatecl."""
    return f"{RELEASE}:{os.environ['PATH']}"


def python(script, *arguments, **options):
    """Runs a script, after PRELUDE, in a process of its own."""
    return run(sys.executable, "-c", PRELUDE + textwrap.dedent(script), *arguments, **options)


def acceptance(script, *arguments, **options):
    return gatecl("exec", "--", sys.executable, ACCEPTANCE / script, *arguments, **options)
