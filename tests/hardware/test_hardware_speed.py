"""Cycles on the reference board, which repeat exactly, and what the report says of them."""

import json
import tomllib

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import acceptance
from tests.helpers.kernels import build, launch, log_of
from tests.helpers.paths import ROOT, WORKLOADS

PINNED = tomllib.loads((ROOT / "tests/hardware/pinned_cycles.toml").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("suite", PINNED.values(), ids=PINNED)
def test_each_workload_takes_its_pinned_cycles(suite):
    done = acceptance("measure.py", "--json", "--seed=1", *suite["arguments"], *suite["cycles"], cwd=ROOT)
    assert {name: round(row["cycles"]) for name, row in json.loads(done.stdout).items()} == suite["cycles"]


def report(queue, source, options=""):
    return log_of(queue, build(queue, source, options))


@pytest.mark.parametrize(("kernel", "says"), [
    ("dot_product", [":4: initiation interval 4", "trip count count", "dependence on sum from line 5"]),
    ("tally", [":6: initiation interval 1", "memory counts: private; 1 bank of 256 x 32 bits"]),
    ("butterfly", [":6: initiation interval 2", "the accesses that share the port of tile"]),
    ("search", [":4: initiation interval 1", "work-items interleaved", "load with a cache of 32768 bytes"]),
])
def test_the_report_gives_each_loop_and_memory(accelerator_queue, kernel, says):
    text = report(accelerator_queue, (WORKLOADS / f"kernels/{kernel}.cl").read_text(), "-gatecl-lanes=1")
    assert [part for part in [*says, "of 117000 LUTs", "of 1248 DSPs", "of 144 block RAMs"] if part not in text] == []


def test_restrict_frees_a_loop_from_waiting_for_overlaps(accelerator_queue):
    source = """kernel void k(global int *QUALIFIER to, global const int *from, int n) {
        for (int i = 1; i < n; i++) to[i] = from[i - 1] + 3; }"""
    assert "arguments overlap" in report(accelerator_queue, source, "-DQUALIFIER=")
    assert "arguments overlap" not in report(accelerator_queue, source, "-DQUALIFIER=restrict")


@pytest.mark.parametrize(("attribute", "options"), [
    ("", "-gatecl-lanes=4"),
    ("__attribute__((num_simd_work_items(4), reqd_work_group_size(64, 1, 1)))", ""),
    ("__attribute__((num_simd_work_items(2), num_compute_units(2)))", ""),
])
def test_lanes_come_from_the_option_or_the_attributes(accelerator_queue, attribute, options):
    source = attribute + " kernel void k(global int *p) { p[get_global_id(0)] = 1; }"
    assert ": 4 lanes" in report(accelerator_queue, source, options)


@pytest.mark.parametrize("attribute", ["", "__attribute__((max_global_work_dim(0)))"])
def test_a_kernel_with_no_ids_gets_its_lanes_too(accelerator_queue, attribute):
    source = attribute + " kernel void k(global int *p) { atomic_inc(p); }"
    program = build(accelerator_queue, source, "-gatecl-lanes=3")
    log, count = log_of(accelerator_queue, program), np.zeros(1, np.int32)
    launch(accelerator_queue, program, 1000, count, group=1)
    assert count[0] == 1000 and ": 3 lanes" in log and "written for one work-item" in log


@pytest.mark.parametrize(("kernel", "cause"), [
    ("__attribute__((num_compute_units(2))) kernel void k() { write_channel_intel(c, get_global_id(0)); }", "channels"),
    ("__attribute__((autorun, num_simd_work_items(2))) kernel void k() { write_channel_intel(c, 1); }", "by itself"),
])
def test_lanes_that_cannot_be_built_are_refused(accelerator_queue, kernel, cause):
    with pytest.raises(cl.RuntimeError, match=f":2: error: kernel 'k' cannot have 2 lanes, as .*{cause}"):
        report(accelerator_queue, "channel int c;\n" + kernel)


def test_a_design_past_the_room_is_warned_of(accelerator_queue):
    text = report(accelerator_queue, """kernel void k(global int *p, int n) {
        int big[1 << 20]; for (int i = 0; i < n; i++) big[p[i]] = i; *p = big[p[1]]; }""")
    assert "warning: the design of kernel 'k' does not fit: it needs about" in text


def test_what_no_chip_holds_is_an_error_with_its_line(accelerator_queue):
    with pytest.raises(cl.RuntimeError, match=r":1: error: 'big' has 8388608 bytes"):
        report(accelerator_queue, """kernel void k(global int *p, int n) {
            int big[1 << 21];
            for (int i = 0; i < n; i++) big[p[i]] = i; *p = big[p[1]]; }""")
