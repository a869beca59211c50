"""The tests' settings and fixtures. The tests run against what `make build` left in target/release.

The tests' own process sees gatecl as its only OpenCL platform, so a test may take `queue` (once for
each device), `cpu_queue` or `accelerator_queue`. Settings are read once in a process: to try others,
run a script with `python` of helpers/commands.py.
"""

import os
import tempfile
from pathlib import Path

import pytest

from tests.helpers.paths import RELEASE

DEVICES = ["cpu", "accelerator"]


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
