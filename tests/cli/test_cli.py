"""`gatecl exec`, `build`, `inspect` and `devices`."""

import platform

import pytest

from tests.helpers.commands import acceptance, gatecl, manifest_of, run
from tests.helpers.paths import ACCEPTANCE, ROOT

VADD = ACCEPTANCE / "kernels/vadd.cl"


def test_devices_lists_a_simulated_board_and_the_cpu():
    accelerator, cpu = gatecl("devices").stdout.splitlines()
    assert "simulated" in accelerator.lower() and "250 MHz, 1 GiB" in accelerator
    assert platform.machine() in cpu


@pytest.mark.parametrize(("settings", "cause"), [
    ({"GATECL_BOARD": "nonesuch"}, "no board is named `nonesuch`"),
    ({"GATECL_BOARD": "sim:missing.toml"}, "cannot read the board file missing.toml"),
    ({"GATECL_TIMEOUT": "soon"}, "GATECL_TIMEOUT is `soon`"),
])
def test_a_wrong_setting_is_an_error_and_no_board_stands_in(settings, cause):
    done = gatecl("devices", ok=False, **settings)
    assert cause in done.stderr and "accelerator" not in done.stdout


def test_a_board_file_is_simulated_with_its_own_figures(tmp_path):
    board = tmp_path / "narrow board.toml"
    board.write_text((ROOT / "boards/sim.toml").read_text().replace("= 250", "= 100").replace("= 512", "= 64"))
    assert "100 MHz" in gatecl("devices", GATECL_BOARD=f"sim:{board}").stdout
    assert "1/1 right" in acceptance("measure.py", "vadd", GATECL_BOARD=f"sim:{board}").stdout


def test_exec_passes_on_the_exit_code_and_the_other_platforms(tmp_path):
    assert gatecl("exec", "--", "sh", "-c", "exit 7", ok=False).returncode == 7
    assert "cannot run no-such-program" in gatecl("exec", "--", "no-such-program", ok=False).stderr
    (tmp_path / "other.icd").write_text("libother.so\n")
    listed = gatecl("exec", "--", "sh", "-c", 'cat "$OCL_ICD_VENDORS"/*.icd', OCL_ICD_VENDORS=tmp_path).stdout
    assert [line.rpartition("/")[2] for line in listed.splitlines()] == ["libgatecl.so", "libother.so"]


def test_inspect_shows_the_manifest_and_extracts_verilog(tmp_path):
    binary = tmp_path / "vadd.gclbin"
    gatecl("build", VADD, "-o", binary)
    manifest = manifest_of(binary)
    assert (manifest["board"], [kernel["name"] for kernel in manifest["kernel"]]) == ("sim", ["vadd"])
    gatecl("inspect", binary, "--extract", tmp_path / "parts")
    run("verilator", "--lint-only", "-Wno-fatal", tmp_path / "parts/design.v")
    binary.write_bytes(binary.read_bytes()[:-1])
    assert "truncated" in gatecl("inspect", binary, ok=False).stderr


@pytest.mark.parametrize("target", [[], ["--target", "native"]])
def test_the_same_source_gives_the_same_bytes(target, tmp_path):
    for name in "ab":
        gatecl("build", VADD, *target, "-o", tmp_path / f"{name}.gclbin", XDG_CACHE_HOME=tmp_path / name)
    assert (tmp_path / "a.gclbin").read_bytes() == (tmp_path / "b.gclbin").read_bytes()


def test_build_links_several_sources_with_their_headers(tmp_path):
    folder = tmp_path / 'mes "noyaux" à tester'
    (folder / "more").mkdir(parents=True)
    (folder / "twice.h").write_text("int twice(int);\n")
    (folder / "more/name.h").write_text("#define NAME scaled\n")
    (folder / "twice.cl").write_text("int twice(int x) { return 2 * x; }\n")
    source = '\ufeff#include "twice.h"\r\n#include <name.h>\r\nkernel void NAME(global int *v) { *v = twice(SUM); }\r\n'
    (folder / "main.cl").write_text(source)
    gatecl("build", folder / "main.cl", folder / "twice.cl", "-I", folder / "more", "-DSUM=1 + 2", "-o", tmp_path / "k")
    assert [kernel["name"] for kernel in manifest_of(tmp_path / "k")["kernel"]] == ["scaled"]


def test_a_failed_build_shows_the_log_and_keeps_the_old_binary(tmp_path):
    (tmp_path / "bad.cl").write_text("kernel void k(global int *v) {\n  *v = missing;\n}\n")
    (tmp_path / "out").write_text("old")
    assert "bad.cl:2:8: error" in gatecl("build", "bad.cl", "-o", "out", ok=False, cwd=tmp_path).stderr
    assert (tmp_path / "out").read_text() == "old"


def test_an_output_never_replaces_an_input(tmp_path):
    (source := tmp_path / "source").write_text("mine")
    for command, flag in [("build", "-o"), ("pack", "-o"), ("test", "--junit")]:
        said = gatecl(command, source, flag, "./source", ok=False, cwd=tmp_path).stderr
        assert "./source is an input" in said and source.read_text() == "mine"


def test_a_file_past_its_limit_is_refused(tmp_path):
    with open(large := tmp_path / "large.toml", "wb") as file:
        file.truncate(2**30 + 1)
    for arguments, limit in [(["build", large], "64 MiB"), (["build", VADD, "--board", large], "4 MiB"),
                             (["pack", large], "1 GiB")]:
        assert f"larger than the limit of {limit}" in gatecl(*arguments, "-o", tmp_path / "out", ok=False).stderr
    assert "larger than the limit of 4 MiB" in gatecl("test", large, ok=False).stderr


def test_an_unknown_triple_or_cpu_lists_the_known_ones(tmp_path):
    for flags, known in [(["--target=vax"], "aarch64-unknown-linux-gnu"),
                         (["--target=aarch64-unknown-linux-gnu", "--cpu=vax"], "cortex-a53")]:
        assert known in gatecl("build", VADD, *flags, "-o", tmp_path / "out", ok=False).stderr
