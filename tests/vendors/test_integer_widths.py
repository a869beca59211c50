"""Intel's integers of any width compute in that width, on both devices."""

import operator
from random import Random

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.kernels import build, launch, log_of

HEADER = '#include "ihc_apint.h"\n'
COUNT = 70


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor, "<": operator.lt}


def wrapped(value, bits, signed):
    value = int(value) % 2**bits
    return value - 2**bits if signed and value >> bits - 1 else value


def results(queue, source, values, items, columns=1, options=""):
    out = np.zeros((len(values), columns), np.int64)
    launch(queue, build(queue, source, options), items, out, values)
    return out.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_random_widths_agree_with_a_model(queue, seed):
    random = Random(seed)
    bits = random.choice([2, 3, 7, 8, 9, 12, 16, 17, 24, 26, 31, 33, 40, 48, 63])
    signed, is_task = seed % 2 == 0, seed % 3 == 0
    type, shift, divisor = f"{'' if signed else 'u'}int{bits}_t", random.randrange(bits), min(bits - 1, 11)
    values = np.array([[random.getrandbits(64) - 2**63 for _ in range(2)] for _ in range(COUNT)])
    terms = [f"a {it} b" for it in OPERATORS]
    terms += [f"a << {shift}", f"a >> {shift}", f"a / ({type}){divisor}", "-a", "kept[i % 2]", "sum"]
    head = f"for (int i = 0; i < {COUNT}; i++)" if is_task else "int i = get_global_id(0);"
    source = HEADER + f"""kernel void k(global long *restrict out, global const long2 *restrict in) {{
        {type} sum = 0;
        {head} {{ {type} a = in[i].x, b = in[i].y, kept[2] = {{a, b}}; kept[b & 1]++; sum += a;
            {" ".join(f"out[i * {len(terms)} + {at}] = {it};" for at, it in enumerate(terms))} }} }}"""
    expected, total = [], 0
    for i, pair in enumerate(values):
        a, b = kept = [wrapped(it, bits, signed) for it in pair]
        kept[b & 1] += 1
        total = total * is_task + a
        row = [it(a, b) for it in OPERATORS.values()]
        row += [a << shift, a >> shift, quotient(a, divisor), -a, kept[i % 2], total]
        expected.append([wrapped(it, bits, signed) for it in row])
    options = "-cl-opt-disable" if seed % 5 == 4 else ""
    assert results(queue, source, values, 1 if is_task else COUNT, len(terms), options) == expected


@pytest.mark.parametrize(("declaration", "expected"), [
    (HEADER + "typedef uint5_t T;", 27),
    ("#include <ihc_apint.h>\n#include <ihc_apint.h>\ntypedef int5_t T;", -5),
    ("#pragma OPENCL EXTENSION cl_intel_arbitrary_precision_integers : enable\n"
     "typedef unsigned int __attribute__((__ap_int(5))) T;", 27),
    ("typedef int T __attribute__((__ap_int(2 + 3)));", -5),
    ("#define AP(n) __attribute__((__ap_int(n))) unsigned\ntypedef AP(5) T;", 27),
    ("typedef uint __attribute__((__ap_int(5))) T;", 27),
])
def test_each_spelling_gives_the_width(queue, declaration, expected):
    source = declaration + "\nkernel void k(global long *out, global const long *in) { *out = (T)*in; }"
    assert log_of(queue, build(queue, source)).count("warning") == 0
    assert results(queue, source, np.array([1019]), 1) == [[expected]]


def test_a_width_that_cannot_be_honoured_is_an_error(queue):
    with pytest.raises(cl.Error, match="__ap_int must stand beside `int` or `unsigned`"):
        build(queue, "typedef short __attribute__((__ap_int(5))) T; kernel void k(global T *out) { *out = 1; }")


def test_a_header_of_the_user_s_own_comes_first(queue, tmp_path):
    (tmp_path / "ihc_apint.h").write_text("typedef long int5_t;\n")
    source = HEADER + "kernel void k(global long *out, global const long *in) { *out = (int5_t)*in; }"
    assert results(queue, source, np.array([1019]), 1, options=f'-I "{tmp_path}"') == [[1019]]


def test_a_buffer_s_elements_take_the_next_whole_size(queue):
    program = build(queue, HEADER + "kernel void k(global int12_t *out, short a) { out[1] = out[0] + a; }")
    values = np.array([2047, 0], np.int16)
    launch(queue, program, 1, values, np.int16(2))
    assert values.tolist() == [2047, -2047]
