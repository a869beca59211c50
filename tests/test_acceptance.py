"""The acceptance scripts and the demo, on both devices."""

import json
import re
import struct

import pytest
from conftest import ROOT, acceptance, gatecl, run

FIRST_FIVE = ["vadd", "gemm", "sobel", "mandelbrot", "spmv"]


@pytest.mark.slow
def test_the_demo_draws_the_same_picture_on_both_devices(tmp_path):
    program, picture = tmp_path / "mandelbrot", tmp_path / "picture.bmp"
    run("cc", "-Wall", "-Wextra", "-Werror", "-o", program, ROOT / "examples/c/mandelbrot.c", "-lOpenCL")
    printed = gatecl("exec", "--", program, ROOT / "examples/c/mandelbrot.cl", picture, OCL_ICD_VENDORS="").stdout
    assert "172800 of 172800 pixels are equal" in printed
    assert int(re.search(r"(\d+) cycles", printed)[1]) > 172800
    pixels = struct.unpack_from("<172800I", picture.read_bytes(), 54)
    assert pixels[180 * 480 + 330] == 0 and pixels[0] != 0 and len(set(pixels)) > 20


@pytest.mark.slow
def test_the_workloads_are_right(device):
    rows = json.loads(acceptance("measure.py", *FIRST_FIVE, "--device", device, "--json").stdout)
    assert list(rows) == FIRST_FIVE
    if device == "accelerator":
        assert rows["vadd"]["cycles/step"] <= 2 and rows["gemm"]["cycles/step"] <= 2


@pytest.mark.slow
def test_the_compiled_engine_takes_as_many_cycles_as_the_interpreter():
    printed = acceptance("engines.py", "--against", "interpreter", *FIRST_FIVE, timeout=900).stdout
    print(printed)
    assert "5/5 cycle-exact" in printed


@pytest.mark.slow
def test_the_scenarios_hold(device):
    names = "binary_round_trip truncated_binary damaged_binary compiler_crash deeply_nested_source group_of_4000"
    assert "6/6 hold" in acceptance("scenarios.py", *names.split(), "--device", device).stdout


def test_clinfo_runs_clean():
    done = gatecl("exec", "--", "clinfo")
    assert done.stderr == ""
    assert not re.search(r"<[^>]*(error|mismatch)[^>]*>", done.stdout)
    assert re.findall(r"Device Type +(\w+)", done.stdout) == ["Accelerator", "CPU"]
