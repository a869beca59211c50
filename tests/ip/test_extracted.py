"""What `gatecl inspect --extract` writes for a design of the user's, in the user's own tools."""

import importlib.util
import re
import shutil

import pytest

from tests.hardware.test_designs import TABLES
from tests.helpers.commands import edit, gatecl, manifest_of, run
from tests.helpers.paths import ACCEPTANCE, ROOT
from tests.ip.tools import HERE, RADIO, as_user, extract, tool

SIMULATORS = [pytest.param("icarus", marks=pytest.mark.slow), pytest.param("verilator", marks=pytest.mark.long)]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-fsyntax-only"]


@pytest.fixture
def radio(tmp_path):
    return extract(RADIO / "receiver.cl", tmp_path, "radio", "--tests", RADIO / "tests.toml")


@pytest.fixture
def kinds(tmp_path):
    return extract(HERE / "kinds.cl", tmp_path, "kinds", "--tests", HERE / "kinds.toml", options="-gatecl-lanes=1")


def bench(folder, simulator, **options):
    return as_user("python", next(folder.glob("test_*.py")), simulator, **options).stdout


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_the_radio_s_bench_passes(radio, simulator):
    assert "TESTS=7 PASS=7" in bench(radio, simulator)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_the_bench_replays_launches_with_every_kind_of_argument(kinds, simulator):
    assert "TESTS=5 PASS=5" in bench(kinds, simulator)


@pytest.mark.slow
def test_the_bench_finds_a_design_that_ignores_back_pressure(tmp_path):
    (
        tmp_path / "k.cl"
    ).write_text("""channel int rx __attribute__((io("rx"))); channel int tx __attribute__((io("tx")));
        __attribute__((autorun)) kernel void k() { write_channel_intel(tx, read_channel_intel(rx)); }""")
    case = 'program = "k.cl"\nreference = "k.cl"\nstreams.rx = { ramp = 0, count = 300 }'
    (tmp_path / "t.toml").write_text(f"format = 1\n[[case]]\n{case}")
    verilog = extract(tmp_path / "k.cl", tmp_path, "relay", "--tests", tmp_path / "t.toml") / "design.v"
    header, body = verilog.read_text().split(");", 1)
    verilog.write_text(header + ");" + re.sub(r"(?<![.\w])tx_tready", "1'b1", body))
    said = bench(verilog.parent, "icarus", ok=False)
    assert "TESTS=3 PASS=2" in said and re.search(r"tx gave \d+ items, expected 300", said)


@pytest.mark.slow
def test_own_rtl_gets_a_driver_and_a_bench_too(tmp_path):
    shutil.copytree(ROOT / "examples/rtl", tmp_path, dirs_exist_ok=True)
    (manifest,) = [it for it in tmp_path.glob("*.toml") if "[hardware]" in it.read_text()]
    gatecl("pack", manifest, "-o", tmp_path / "k.gclbin")
    gatecl("inspect", tmp_path / "k.gclbin", "--extract", tmp_path / "ip", "--tests", tmp_path / "tests.toml")
    run("cc", *STRICT, "-xc", next(tmp_path.glob("ip/*.h")))
    assert re.search(r"TESTS=([3-9]) PASS=\1", bench(tmp_path / "ip", "icarus"))


@pytest.mark.long
def test_fusesoc_lints_and_simulates_the_core(radio, kinds, tmp_path):
    for name, tests in [("radio", 7), ("kinds", 5)]:
        command = ["fusesoc", "--cores-root", tmp_path / name, "run", "--target"]
        as_user(*command, "lint", name, cwd=tmp_path)
        assert f"TESTS={tests} PASS={tests}" in as_user(*command, "sim", name, cwd=tmp_path).stdout


@pytest.mark.long
def test_two_designs_run_in_one_soc_through_their_c_drivers(tmp_path):
    for name in ["sender", "receiver"]:
        extract(HERE / "soc.cl", tmp_path, name, board="sim:ulx3s-85f", options=f"-D{name.upper()}")
    run(
        "riscv64-unknown-elf-gcc",
        "-march=rv32im",
        "-mabi=ilp32",
        "-Os",
        "-Wall",
        "-Werror",
        "-ffreestanding",
        "-nostdlib",
        "-Wl,-Ttext=0,-e,reset",
        "-Isender",
        "-Ireceiver",
        HERE / "firmware.c",
        "-lgcc",
        "-o",
        "firmware",
        cwd=tmp_path,
    )
    run("riscv64-unknown-elf-objcopy", "-O", "binary", "firmware", "firmware.bin", cwd=tmp_path)
    run(tool("litex/bin/python"), HERE / "soc.py", cwd=tmp_path)
    sources = [HERE / "soc_bench.v", "soc.v", "cpu.v", "sender/design.v", "receiver/design.v"]
    as_user(
        "verilator",
        "--binary",
        "--top-module",
        "bench",
        "-Wno-fatal",
        "-Wno-lint",
        "-Wno-style",
        "--timescale",
        "1ns/1ns",
        "-MAKEFLAGS",
        "OPT_FAST=-O0 OPT_GLOBAL=-O0",
        *sources,
        cwd=tmp_path,
    )
    assert run(tmp_path / "obj_dir/Vbench", cwd=tmp_path).stdout.splitlines()[:7] == [
        "the hash register is not this design's",
        "a buffer is misaligned or too small, or a local one too large",
        "the range is empty, or it or its groups do not suit the kernel",
        "the kernel is still running",
        "all sums are right",
        f"kernel `square` wrote outside argument `values`, at {HERE}/soc.cl:8",
        "kernel `collect` was stopped",
    ]


@pytest.mark.slow
def test_the_python_driver_runs_a_design_through_pynq_s_interfaces(tmp_path):
    folder = extract(ACCEPTANCE / "kernels/vadd.cl", tmp_path, "vadd", options="-gatecl-lanes=2")
    edit(folder / "test_vadd.py", "Path(__file__).stem", '"as_pynq"')
    shutil.copy(HERE / "as_pynq.py", folder)
    assert "TESTS=1 PASS=1" in bench(folder, "icarus")


def test_names_stay_text_in_every_file(tmp_path):
    source = tmp_path / 'a*/"b??/\\ é.cl'
    source.parent.mkdir(parents=True)
    source.write_text(
        "kernel void class(global int *ip, int range, int $a, int _a) { ip[range] = $a + _a; } kernel void init() {}"
    )
    folder = extract(source, tmp_path, "delete")
    for compiler in [["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]]:
        run(*compiler, *STRICT, folder / "delete.h")
    spec = importlib.util.spec_from_file_location("driver", folder / "delete_driver.py")
    spec.loader.exec_module(driver := importlib.util.module_from_spec(spec))
    assert f"wrote outside argument `ip`, at {source}:1" in driver.kernel_named("class")["faults"][0]
    offset = manifest_of(tmp_path / "delete.gclbin")["kernel"][0]["args"][1]["offset"]
    assert f"| {offset:#06x} | write | `range`, of 4 bytes |" in (folder / "registers.md").read_text()


def test_the_top_s_name_starts_every_module_s(tmp_path):
    (tmp_path / "k.cl").write_text(TABLES)
    folder = extract(tmp_path / "k.cl", tmp_path, "tables", options="-gatecl-budget=5")
    for index in range(3):
        modules = re.findall(r"^module (\w+)", (folder / f"design{index}/design.v").read_text(), re.M)
        assert modules[0] == f"tables{index}" and all(it.startswith(f"tables{index}_") for it in modules[1:])
        assert f"set top {{tables{index}}}" in (folder / f"design{index}/package.tcl").read_text()


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--top", "a b"], "it must be a letter"),
        (["--top", "module"], "a keyword of Verilog"),
        (["--tests", RADIO / "tests.toml"], "has no case for this binary"),
    ],
)
def test_wrong_flags_write_nothing(flags, says, tmp_path):
    gatecl("build", ACCEPTANCE / "kernels/vadd.cl", "--options=-gatecl-lanes=1", "-o", tmp_path / "k.gclbin")
    assert says in gatecl("inspect", tmp_path / "k.gclbin", "--extract", tmp_path / "ip", *flags, ok=False).stderr
    assert not (tmp_path / "ip").exists()


def test_an_edited_driver_is_kept(radio, tmp_path):
    edit(radio / "radio_driver.py", "USUAL_GROUP = 256", "USUAL_GROUP = 64")
    said = gatecl("inspect", tmp_path / "radio.gclbin", "--extract", radio, "--top", "radio", ok=False).stderr
    assert "radio_driver.py is not as gatecl extracted it" in said
