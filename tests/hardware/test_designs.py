"""A program whose kernels do not fit together is several designs, and acts as one."""

import json

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import edit, gatecl, manifest_of, python
from tests.helpers.kernels import build, log_of
from tests.helpers.paths import RELEASE
from tests.helpers.rigs import amd_bitfile

FORTY = "".join(f"""kernel void k{it}(global float *p) {{
    size_t i = get_global_id(0);
    p[i] = pow(p[i] + 1, 0.5f) + sin(p[i] + {it}); }}
""" for it in range(40))

TABLES = "constant int primes[] = {2, 3, 5, 7};\n" + "".join(f"""kernel void k{it}(global float *p, global int *seen) {{
    *p = exp(*p) / {it + 3};
    seen[{it}] = primes[seen[3]++]; }}
""" for it in range(3))


def copied(queue, array):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


@pytest.fixture(scope="module")
def forty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forty")
    (folder / "k.cl").write_text(FORTY)
    gatecl("build", "k.cl", "--board", "sim", "-o", "k.gclbin", "--options=-Werror", cwd=folder)
    return folder / "k.gclbin"


def test_forty_kernels_fit_as_several_designs(forty, tmp_path):
    designs = json.loads(gatecl("inspect", forty, "--json").stdout)["report"]["designs"]
    assert sorted(kernel["name"] for it in designs for kernel in it["kernels"]) == sorted(f"k{it}" for it in range(40))
    assert len(designs) > 1 and all(it["resources"]["luts"] <= 93_600 for it in designs)
    gatecl("inspect", forty, "--extract", tmp_path)
    assert len(list(tmp_path.glob("design*/design.v"))) == len(designs)


@pytest.mark.parametrize("out_of_order", [False, True])
def test_each_launch_of_a_stored_binary_gets_its_design_and_the_buffer_is_kept(forty, accelerator_queue, out_of_order):
    context, values = accelerator_queue.context, np.linspace(0, 1, 64, dtype=np.float32)
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = cl.CommandQueue(context, properties=unordered * out_of_order)
    program = cl.Program(context, context.devices, [forty.read_bytes()]).build()
    chains = [(copied(queue, values), order) for order in ([0, 39, 1, 20, 39], [38, 2, 21, 37, 3])]
    ends = []
    for buffer, order in chains:
        last = []
        for number in order:
            last = [cl.Kernel(program, f"k{number}")(queue, (64,), None, buffer, wait_for=last)]
        ends += last
    for buffer, order in chains:
        got, expected = np.empty_like(values), values
        cl.enqueue_copy(queue, got, buffer, wait_for=ends)
        for number in order:
            expected = np.sqrt(expected + 1) + np.sin(expected + number)
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_each_design_has_the_variables_of_program_scope(accelerator_queue):
    program = build(accelerator_queue, TABLES, "-gatecl-budget=8")
    assert "of the 3 that the kernels need" in log_of(accelerator_queue, program)
    seen = np.zeros(4, np.int32)
    buffers = [copied(accelerator_queue, it) for it in (np.zeros(1, np.float32), seen)]
    for number in (0, 2, 1, 0):
        cl.Kernel(program, f"k{number}")(accelerator_queue, (1,), None, *buffers)
    cl.enqueue_copy(accelerator_queue, seen, buffers[1])
    assert seen.tolist() == [7, 5, 3, 4]


def test_a_daemon_runs_them_too(forty):
    done = python("""
        queue = open_queue("accelerator")
        program = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
        value = np.zeros(1, np.float32)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        for name in ("k0", "k39"):
            cl.Kernel(program, name)(queue, (1,), None, buffer)
        cl.enqueue_copy(queue, value, buffer)
        print(value[0])""", forty, GATECL_BOARD="", GATECL_REMOTE=f"exec:{RELEASE}/gatecld --stdio --board sim")
    assert float(done.stdout) == pytest.approx(np.sqrt(2) + np.sin(40), abs=1e-5)


def test_designs_that_a_vendor_s_tool_routed_are_packed_into_one_binary(tmp_path):
    (tmp_path / "k.cl").write_text(TABLES)
    gatecl("build", "k.cl", "--board", "kv260", "--options=-gatecl-budget=5", "-o", "k.gclbin", cwd=tmp_path)
    gatecl("inspect", "k.gclbin", "--extract", "parts", cwd=tmp_path)
    pack = ["pack", "parts/manifest.toml", "-o", "routed.gclbin"]
    bitfiles = [amd_bitfile("xck26-sfvc784-2LV-c", bytes([index])) for index in range(3)]
    for index, bitfile in enumerate(bitfiles):
        assert f"design{index}/manifest.toml" in gatecl(*pack, ok=False, cwd=tmp_path).stderr
        (tmp_path / f"parts/design{index}/routed.bit").write_bytes(bitfile)
        edit(tmp_path / f"parts/design{index}/manifest.toml", "[hardware]", '[hardware]\nbitstream = "routed.bit"')
    gatecl(*pack, cwd=tmp_path)
    assert manifest_of(tmp_path / "routed.gclbin") == manifest_of(tmp_path / "k.gclbin")
    gatecl("inspect", "routed.gclbin", "--extract", "again", cwd=tmp_path)
    assert [(tmp_path / f"again/design{index}/design.bit").read_bytes() for index in range(3)] == bitfiles


def test_gatecl_test_runs_kernels_of_several_designs(forty, tmp_path):
    cases = "".join(f'[[case]]\nkernel = "k{it}"\nexpect.p = [{1 + np.sin(it):.6f}]\n' for it in (0, 39))
    top = f'format = 1\nprogram = "{forty}"\nrange = 1\nargs.p = [0.0]\ntolerance = {{ absolute = 1e-5 }}\n'
    (tmp_path / "t.toml").write_text(top + cases)
    assert gatecl("test", tmp_path / "t.toml").stdout.endswith("2 passed, 0 failed\n")
