"""The aarch64 build, under qemu-aarch64. `make test-aarch64` builds it and runs these."""

import pytest
from conftest import ROOT, acceptance, run
from daemons import build_add

pytestmark = pytest.mark.aarch64

TRIPLE = "aarch64-unknown-linux-gnu"
BUILT = ROOT / "target" / TRIPLE / "release"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def test_the_host_drives_a_remote_cpu():
    remote = f"exec:{' '.join(QEMU)} '{BUILT}/gatecld' --stdio --cpu"
    choice = ["--device", "cpu", "--named", "aarch64"]
    assert "12/12 right" in acceptance("measure.py", *choice, GATECL_REMOTE=remote, timeout=900).stdout
    assert "1/1 hold" in acceptance("scenarios.py", "group_of_4000", *choice, GATECL_REMOTE=remote).stdout


def test_a_host_program_runs_precompiled_binaries(tmp_path, device):
    client, drop_in = tmp_path / "client", BUILT / "drop-in"
    run("aarch64-linux-gnu-gcc", ROOT / "tests/sharing_client.c", "-idirafter", "/usr/include", "-o", client,
        f"-L{drop_in}", f"-Wl,-rpath,{drop_in}", f"-Wl,-rpath-link,{BUILT}", "-lOpenCL")
    flags, kind = (["--target", TRIPLE], ["cpu"]) if device == "cpu" else ([], [])
    assert run(*QEMU, client, build_add(tmp_path, 5, *flags), 5, 3, *kind).stdout == "..."


def test_the_build_needs_no_llvm():
    for name in ["gatecl", "gatecld", "libgatecl.so"]:
        assert "LLVM" not in run("aarch64-linux-gnu-readelf", "--dynamic", "--dyn-syms", BUILT / name).stdout
    assert "aarch64" in run(*QEMU, BUILT / "gatecl", "devices").stdout
