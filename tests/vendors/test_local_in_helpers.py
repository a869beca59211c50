"""As under Intel's compiler, a function that is no kernel may declare `local` variables."""

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.kernels import build, launch

AS_INTEL = "-DALTERA_CL"
KERNEL = "\nkernel void k(global int *a) { a[get_global_id(0)] = reversed(a[get_global_id(0)]); }"
HEAD = "int reversed(int v) { int l = get_local_id(0);"
WAIT = "barrier(CLK_LOCAL_MEM_FENCE);"
HELPERS = {
    "plain": f"{HEAD} local int t[16]; t[l] = v; {WAIT} return t[15 - l]; }}",
    "several": f"""{HEAD} __local int t[2 * 2][4], last; if (l == 15) last = v; t[l / 4][l % 4] = v; {WAIT}
        return l ? t[3 - l / 4][3 - l % 4] + sizeof t - 64 : last; }}""",
    "through_macros_and_pointers": f"""#define SHARED(name) volatile local int name[16]\n#define AT(i) t[i]\n
        {HEAD} SHARED(t); volatile local int *p = t; AT(l) = v; {WAIT} return p[15 - l]; }}""",
    "with_banks": f"""{HEAD} local int __attribute__((numbanks(4))) t[16]; t[l] = v; {WAIT} return t[15 - l]; }}""",
    "with_macros_in_pragmas": f"""#define N 4\n{HEAD} local int t[16];\n#pragma ii N\n#pragma ivdep safelen(N)\n
        for (int i = 0; i < l; i++) v += l;\n#pragma unroll N\nfor (int i = 0; i < l; i++) v -= l;
        t[l] = v; {WAIT} return t[15 - l]; }}""",
    "beside_a_member_of_its_name": f"""typedef struct {{ int t; }} cell;
        {HEAD} local cell t[16]; (t + l)->t = v; {WAIT} return t[15 - l].t; }}""",
    "one_name_in_two_functions": f"""int kept(int v) {{ local int t[16]; t[get_local_id(0)] = v; {WAIT} return t[0]; }}
        {HEAD} local int t[16]; t[l] = v; int first = kept(v - l); return t[15 - l] + first - (v - l); }}""",
}


@pytest.mark.parametrize("name", HELPERS)
def test_each_group_has_its_own(queue, name):
    values = np.arange(80, dtype=np.int32)
    launch(queue, build(queue, HELPERS[name] + KERNEL, AS_INTEL), 80, values, group=16)
    np.testing.assert_array_equal(values.reshape(5, 16), np.arange(80).reshape(5, 16)[:, ::-1])


def test_plain_opencl_refuses_them(queue):
    with pytest.raises(cl.Error, match="non-kernel function variable"):
        build(queue, HELPERS["plain"] + KERNEL)


def test_a_variable_that_hides_one_is_an_error_at_its_line(queue):
    with pytest.raises(cl.Error, match=r":2:\d+: error"):
        build(queue, HEAD + "local int t; t = v;\n{ int t = 0; v += t; }\nreturn v; }" + KERNEL, AS_INTEL)
