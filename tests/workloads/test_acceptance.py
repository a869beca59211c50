"""The acceptance scripts, on both devices."""

import json
import re

import pytest

from tests.helpers.commands import acceptance, gatecl

FIRST_FIVE = ["vadd", "gemm", "sobel", "mandelbrot", "spmv"]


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
