"""The aarch64 build, under qemu-aarch64. `make test-aarch64` builds it and runs these."""

import shlex

import pytest

from tests.helpers.commands import acceptance, run
from tests.helpers.daemons import ADD, build_add
from tests.helpers.paths import RELEASE, ROOT

pytestmark = pytest.mark.long

TRIPLE = "aarch64-unknown-linux-gnu"
BUILT = ROOT / "target" / TRIPLE / "release"
DROP_IN = BUILT / "drop-in"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
REMOTE = "exec:" + shlex.join([*QEMU, str(BUILT / "gatecld"), "--stdio", "--cpu"])
CHOICE = ["--device", "cpu", "--named", "aarch64"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Runs a program's `add` three rounds, from an aarch64 host that is linked against the drop-in library."""
    program = tmp_path_factory.mktemp("aarch64") / "client"
    run("aarch64-linux-gnu-gcc", ROOT / "tests/daemon/sharing_client.c", "-o", program,
        f"-L{DROP_IN}", f"-Wl,-rpath,{DROP_IN}", f"-Wl,-rpath-link,{BUILT}", "-lOpenCL")
    return lambda binary, device, **options: run(*QEMU, program, binary, 5, 3, *["cpu"][:device == "cpu"], **options)


def test_the_workloads_are_right_on_a_remote_cpu():
    assert "12/12 right" in acceptance("measure.py", *CHOICE, GATECL_REMOTE=REMOTE, timeout=1800).stdout


def test_a_large_group_runs_on_a_remote_cpu():
    assert "1/1 hold" in acceptance("scenarios.py", "group_of_4000", *CHOICE, GATECL_REMOTE=REMOTE).stdout


def test_a_host_program_runs_precompiled_binaries(client, device, tmp_path):
    done = client(build_add(tmp_path, 5, *["--target", TRIPLE] if device == "cpu" else []), device)
    assert (done.stdout, done.stderr) == ("...", "")


def test_a_host_program_builds_spir_through_a_compiler_elsewhere(client, device, tmp_path):
    (tmp_path / "add.cl").write_text(ADD)
    run("clang-22", "--target=spir64", "-emit-llvm", "-DADDEND=5", "-c", "add.cl", "-o", "add.bc", cwd=tmp_path)
    compiler = "exec:" + shlex.quote(str(RELEASE / "gatecl-worker"))
    done = client(tmp_path / "add.bc", device, GATECL_COMPILER=compiler, GATECL_ENGINE="compiled")
    assert (done.stdout, done.stderr) == ("...", "")


def test_the_drop_in_library_has_the_same_versioned_symbols_as_on_x86_64():
    def symbols(library):
        listed = run("aarch64-linux-gnu-readelf", "--wide", "--dyn-syms", library).stdout
        return {word for word in listed.split() if "@@OPENCL_" in word}

    assert symbols(DROP_IN / "libOpenCL.so.1") == symbols(RELEASE / "drop-in/libOpenCL.so.1") != set()


def test_the_build_needs_no_llvm():
    for name in ["gatecl", "gatecld", "libgatecl.so"]:
        assert "LLVM" not in run("aarch64-linux-gnu-readelf", "--dynamic", "--dyn-syms", BUILT / name).stdout
    assert "aarch64" in run(*QEMU, BUILT / "gatecl", "devices").stdout
