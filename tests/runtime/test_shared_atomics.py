"""Launches that overlap and use atomics on one buffer lose no update."""

import re

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import gatecl, python
from tests.helpers.kernels import build
from tests.helpers.paths import ROOT

BINS = """
    kernel void left(global uint *bins, uint spread) { atomic_inc(bins + get_global_id(0) * 7 % spread); }
    kernel void right(global uint *bins, uint spread) { atomic_add(bins + get_global_id(0) * 5 % spread, 3); }
    kernel void twice(global uint *bins, global uint *same, uint spread) {
        atomic_inc(bins + get_global_id(0) % spread);
        atomic_inc(same + get_global_id(0) % spread);
    }
    kernel void beside(global uint *bins) { bins[1 + get_global_id(0) % 15] = 9; }
    kernel void await(global uint *flag) { while (!atomic_or(flag, 0)); }
    kernel void raise(global uint *flag) { atomic_xchg(flag, 1); }"""


def run_case(folder, case, source=None, program="k.cl", ok=True):
    if source:
        (folder / program).write_text(source)
    (folder / "t.toml").write_text(f"format = 1\nprogram = '{program}'\n[[case]]\ntogether = true\n{case}")
    return gatecl("test", folder / "t.toml", ok=ok).stdout


def launches(*kernels):
    return "launch = [" + ", ".join(f'{{ kernel = "{name}" }}' for name in kernels) + "]\n"


def cycles(said):
    return int(re.search(r"ok \((\d+) cycles", said)[1])


@pytest.mark.parametrize(("spread", "items"), [(1, 30_000), (300, 20_000), (20_000, 600)])
def test_counts_add_up_also_under_stalls(tmp_path, spread, items):
    at = np.arange(items)
    counts = np.bincount(at * 7 % spread, minlength=spread) + 3 * np.bincount(at * 5 % spread, minlength=spread)
    np.save(tmp_path / "counts.npy", counts.astype(np.uint32))
    run_case(tmp_path, launches("left", "right") + f"""range = {items}
        args = {{ bins.count = {spread}, spread = {spread} }}
        expect.bins.file = "counts.npy"
        stalls = 1""", BINS)


def test_three_kernels_with_plain_stores_beside_them_and_two_arguments_of_one_buffer(tmp_path):
    run_case(tmp_path, launches("left", "twice", "beside", "right") + f"""range = 300
        args = {{ bins.count = 16, same = "bins", spread = 1 }}
        expect.bins = {[1800] + [9] * 15}
        stalls = 2""", BINS)


def test_launches_on_buffers_of_their_own_overlap(tmp_path):
    said = run_case(tmp_path, """range = 20_000
        launch = [{ kernel = "left" }, { kernel = "right", args.bins = "other" }]
        args = { bins = [0], other = [0], spread = 1 }
        expect = { bins = [20_000], other = [60_000] }""", BINS)
    assert cycles(said) < 21_000


def test_a_launch_that_spins_on_an_atomic_lets_another_reach_it(tmp_path):
    run_case(tmp_path, launches("await", "raise") + "args.flag = [0]\nexpect.flag = [1]\nmax_cycles = 30_000", BINS)


def test_a_later_launch_joins_in_through_a_sub_buffer_beside_a_write_of_the_host(queue):
    program, items = build(queue, BINS), 150_000
    others = [cl.CommandQueue(queue.context) for _ in range(2)]
    values = np.zeros(256, np.uint32)
    whole = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    left, right = cl.Kernel(program, "left"), cl.Kernel(program, "right")
    events = [left(queue, (items,), None, whole.get_sub_region(512, 512), np.uint32(1))]
    queue.flush()
    while events[0].command_execution_status > cl.command_execution_status.RUNNING:
        pass
    cl.enqueue_copy(others[0], whole, np.uint32([5]), dst_offset=516)
    events += [right(others[1], (1000,), None, whole.get_sub_region(512, 256), np.uint32(1)) for _ in range(5)]
    others[1].flush()
    cl.wait_for_events(events)
    cl.enqueue_copy(queue, values, whole)
    assert values[128:130].tolist() == [items + 15_000, 5]


@pytest.mark.parametrize("fence", ["", "mem_fence(CLK_CHANNEL_MEM_FENCE);"])
def test_kernels_that_a_channel_joins_count_on_one_word(tmp_path, fence):
    source = f"""channel int c __attribute__((depth(2)));
        kernel void source(global int *sum) {{
            for (int i = 0; i < 200; i++) {{ atomic_inc(sum); {fence} write_channel_intel(c, i); }} }}
        kernel void sink(global int *sum) {{
            for (int i = 0; i < 200; i++) atomic_add(sum, read_channel_intel(c)); }}"""
    run_case(tmp_path, launches("sink", "source") + 'args.sum = [0]\nreference = "k.cl"\nstalls = 2', source)


def test_a_stored_binary_s_launches_take_turns_or_are_refused(tmp_path):
    options = {"program": ROOT / "tests/stored/1/counts.gclbin"}
    counting = "range = 5000\nargs.count = [0]\n"
    run_case(tmp_path, launches("left", "right") + counting + "expect.count = [10_000]", **options)
    apart = 'launch = [{{ kernel = "{}" }}, {{ kernel = "{}", args.count = "other" }}]\nargs.other = [0]\n'
    said = run_case(tmp_path, apart.format("left", "right") + counting + "expect.other = [5000]", **options)
    assert cycles(said) < 6000
    joined = "args.count = [0]\nargs.out = [0, 0]\nexpect = { count = [100], out = [99, 99] }"
    run_case(tmp_path, apart.format("source", "sink") + joined, **options)
    said = run_case(tmp_path, launches("source", "sink") + joined, ok=False, **options)
    assert "both would cache the buffer of `count`" in said and "build it again" in said


def test_a_stored_kernel_does_not_wait_for_ever_for_the_launch_that_was_refused():
    done = python("""
        import time
        queue = open_queue("accelerator")
        program = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
        count, out = (cl.Buffer(queue.context, 0, 8) for _ in range(2))
        events = [cl.Kernel(program, name)(cl.CommandQueue(queue.context), (1,), None, count, out)
                  for name in ("sink", "source")]
        while any(event.command_execution_status > 0 for event in events):
            time.sleep(0.01)""", ROOT / "tests/stored/1/counts.gclbin", timeout=60)
    assert "build it again" in done.stderr and "whose launch has failed" in done.stderr
