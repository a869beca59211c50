"""`gatecl exec`, `build`, `inspect`, `devices` and `pack`."""

import platform
import shutil
import tomllib

import pytest
from conftest import ACCEPTANCE, ROOT, acceptance, gatecl, run

VADD = ACCEPTANCE / "kernels/vadd.cl"


def manifest_of(binary):
    return tomllib.loads(gatecl("inspect", binary).stdout)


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


@pytest.fixture
def blend(tmp_path):
    return shutil.copytree(ACCEPTANCE / "own_rtl", tmp_path / "mon matériel") / "blend.toml"


def pack(manifest, *changes, **options):
    text = manifest.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    manifest.write_text(text)
    return gatecl("pack", manifest, "-o", manifest.with_suffix(".gclbin"), **options)


@pytest.mark.parametrize(("old", "new", "message"), [
    ('"blend.v"', '"blnd.v"', "line 6: there is no file"),
    ('top = "blend"', "", "line 5: [hardware] needs `top`"),
    ('top = "blend"', 'top = "blnd"', "line 7: "),
    ('"sim"', '"smi"', "line 2: no board is named `smi`"),
    ("0x1c", "0x14", "line 16: argument `b` of kernel `blend` at 0x14 overlaps argument `a`"),
    ("global_size", "globalsize", "line 13: unknown field `globalsize`"),
])
def test_pack_gives_a_mistake_its_line(blend, old, new, message):
    assert message in pack(blend, (old, new), ok=False).stderr
    assert not blend.with_suffix(".gclbin").exists()


def test_pack_takes_a_manifest_from_windows(blend):
    pack(blend, ("\n", "\r\n"), ("format", "\ufeffformat"))
    assert "1001 bytes right" in acceptance("own_rtl/host.py", blend.with_suffix(".gclbin")).stdout


def test_kernel_xml_stands_in_for_the_kernel_table(blend):
    args = [("a", 1, 0x10, "uchar*"), ("b", 1, 0x1C, "uchar*"), ("c", 1, 0x28, "uchar*"), ("n", 0, 0x34, "uint")]
    elements = [f'<arg name="{name}" addressQualifier="{space}" id="{index}" size="4" offset="{at:#x}" type="{kind}"/>'
                for index, (name, space, at, kind) in enumerate(args)]
    blend.with_name("kernel.xml").write_text(f'<root><kernel name="blend">{"".join(elements)}</kernel></root>')
    blend.write_text(blend.read_text().partition("[[kernel]]")[0] + 'kernel_xml = "kernel.xml"')
    pack(blend)
    [kernel] = manifest_of(blend.with_suffix(".gclbin"))["kernel"]
    assert [(arg["name"], arg["offset"]) for arg in kernel["args"]] == [(name, at) for name, _, at, _ in args]


def test_an_unknown_triple_or_cpu_lists_the_known_ones(tmp_path):
    for flags, known in [(["--target=vax"], "aarch64-unknown-linux-gnu"),
                         (["--target=aarch64-unknown-linux-gnu", "--cpu=vax"], "cortex-a53")]:
        assert known in gatecl("build", VADD, *flags, "-o", tmp_path / "out", ok=False).stderr
