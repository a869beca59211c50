"""What the tests share. They run against what `make build` left in target/release.

The tests' own process sees gatecl as its only OpenCL platform, so a test may take `queue` (once for
each device), `cpu_queue` or `accelerator_queue`. Settings are read once in a process: to try others,
run a script with `python`.
"""

import os
import subprocess
import sys
import tempfile
import textwrap
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
ACCEPTANCE = ROOT / "tests/acceptance"
DEVICES = ["cpu", "accelerator"]

# What a script that `python` runs may take for granted.
PRELUDE = """
import os, sys
import numpy as np
import pyopencl as cl
def open_queue(kind):
    device = cl.get_platforms()[0].get_devices(getattr(cl.device_type, kind.upper()))[0]
    return cl.CommandQueue(cl.Context([device]), properties=cl.command_queue_properties.PROFILING_ENABLE)
"""


def pytest_configure(config):
    """Gives the run a cache of its own, with the user's installed tools in it, and default settings."""
    folder = tempfile.TemporaryDirectory(prefix="gatecl-tests-")
    config.add_cleanup(folder.cleanup)
    cache, vendors = Path(folder.name, "gatecl"), Path(folder.name, "vendors")
    cache.mkdir()
    (cache / "tools").symlink_to(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gatecl/tools"))
    vendors.mkdir()
    (vendors / "gatecl.icd").write_text(f"{RELEASE / 'libgatecl.so'}\n")
    for name in [name for name in os.environ if name.startswith("GATECL_") and name != "GATECL_LOG"]:
        del os.environ[name]
    os.environ.update(XDG_CACHE_HOME=folder.name, OCL_ICD_VENDORS=str(vendors), PYOPENCL_NO_CACHE="1",
                      PYTHONDONTWRITEBYTECODE="1", GATECL_REMOTE="")


def run(*command, ok=True, timeout=300, cwd=None, **settings):
    """Runs a command with `settings` added to its environment. It must succeed, or with `ok=False` fail."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=timeout, cwd=cwd,
                          env=os.environ | {name: str(value) for name, value in settings.items()}, check=False)
    assert done.returncode >= 0 and (done.returncode == 0) == ok, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def gatecl(*arguments, **options):
    return run(RELEASE / "gatecl", *arguments, **options)


def manifest_of(binary):
    return tomllib.loads(gatecl("inspect", binary).stdout)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def on_path():
    """A value of PATH on which a shell finds gatecl."""
    return f"{RELEASE}:{os.environ['PATH']}"


def python(script, *arguments, **options):
    """Runs a script, after PRELUDE, in a process of its own."""
    return run(sys.executable, "-c", PRELUDE + textwrap.dedent(script), *arguments, **options)


def acceptance(script, *arguments, **options):
    return gatecl("exec", "--", sys.executable, ACCEPTANCE / script, *arguments, **options)


def open_queue(kind):
    import pyopencl as cl

    device = cl.get_platforms()[0].get_devices(getattr(cl.device_type, kind.upper()))[0]
    return cl.CommandQueue(cl.Context([device]), properties=cl.command_queue_properties.PROFILING_ENABLE)


@pytest.fixture(params=DEVICES)
def device(request):
    """The name of each kind of device, as the acceptance scripts take it."""
    return request.param


@pytest.fixture
def queue(device):
    return open_queue(device)


@pytest.fixture
def cpu_queue():
    return open_queue("cpu")


@pytest.fixture
def accelerator_queue():
    return open_queue("accelerator")
