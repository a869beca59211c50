"""What a kernel prints before it fails reaches the user, and output that is cut says so."""

from xml.etree import ElementTree

import pytest

from tests.helpers.commands import gatecl, python
from tests.helpers.paths import ROOT

# It runs each kernel in turn, on a buffer of 0 to 39.
HOST = """
    queue = open_queue(sys.argv[1])
    for kernel in cl.Program(queue.context, sys.argv[2]).build("-w").all_kernels():
        data = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(40, dtype=np.int32))
        try:
            kernel(queue, (int(sys.argv[3]),), None, data).wait()
            print("[done]", flush=True)
        except cl.Error:
            print("[failed]", flush=True)"""


def outputs(device, *bodies, items=1, top="", **settings):
    source = top + "".join(f"kernel void k{at}(global int *a) {{ {body} }}\n" for at, body in enumerate(bodies))
    done = python(HOST, device, source, items, **settings)
    return done.stdout.splitlines(), done.stderr


def counted(count):
    return "".join(f"{i} " for i in range(count)) + "[failed]"


@pytest.mark.parametrize("stalls", ["", 3])
def test_a_task_prints_exactly_what_comes_before_its_fault(stalls):
    expected = {
        'printf("before "); a[1000] = 1; printf("after ");': "before [failed]",
        'a[1000] = 1; printf("after ");': "[failed]",
        'printf("%d ", a[a[7]]); printf("%d ", a[a[39] + 1]);': "7 [failed]",
        'for (int i = 0; i < 99; i++) { printf("%d ", i); a[i] = 0; }': counted(41),
        'for (int i = 0; i < 99; i++) printf("%d ", a[i]);': counted(40),
        'for (int i = 0; i < 99; i++) { for (int j = 0; j < a[2]; j++) printf("%d ", 2 * i + j); a[a[i] + 30] = 0; }':
            counted(22),
        'int x = a[39]; printf("%d ", x); a[0] = a[40];': "39 [failed]",
        'a[40] = 1; printf("after "); a[39] = 2;': "[failed]",
        'printf("before "); while (1);': "before [failed]",
    }
    assert outputs("accelerator", *expected, GATECL_STALLS=stalls)[0] == list(expected.values())


def test_work_items_ahead_of_a_fault_get_to_print():
    lines, _ = outputs("accelerator", 'int i = get_global_id(0); printf("%d ", a[i]);',
                       'int i = get_global_id(0); printf("%d ", i); a[i] = 0;',
                       'int i = get_global_id(0); printf("%d ", i); if (i < 9) barrier(CLK_LOCAL_MEM_FENCE);', items=64)
    assert lines[0] == counted(40) and lines[1].startswith(counted(41).removesuffix("[failed]"))
    assert lines[2] == counted(64)


def test_output_outlasts_the_watchdog():
    lines, log = outputs("accelerator", 'printf("before %d ", a[5]); while (*(volatile global int *)a < 1);',
                         'for (int i = 0; *(volatile global int *)a < 1; i++) printf("%d ", i);', GATECL_TIMEOUT=0.5)
    assert lines[0] == "before 5 [failed]" and lines[1] == counted(lines[1].count(" ")) and " 1 " in lines[1]
    assert log.count("stopped by the watchdog") == 2


def test_output_outlasts_a_deadlock(device):
    lines, log = outputs(device, 'printf("before "); *a = read_channel_intel(c); printf("after ");',
                         'for (int i = 0; i < 99; i++) { printf("%d ", i); write_channel_intel(d, i); }',
                         top="channel int c, d __attribute__((depth(4)));")
    assert lines == ["before [failed]", counted(5)] and "deadlocked" in log


def test_output_that_is_cut_says_so(device):
    lines, log = outputs(device, 'for (int i = 0; i < 9000; i++) printf("%.0v16hld", (int16)0);',
                         'printf("%2000000d", 1);', 'printf("whole");')
    assert lines == ["," * 15 * 7711 + "[done]", " " * 2**20 + "[done]", "whole[done]"]
    assert "`k0` is cut short: it filled printf's buffer" in log and "`k1` is cut short" in log and "k2" not in log


def test_a_stored_binary_says_that_its_output_is_lost(tmp_path):
    (tmp_path / "t.toml").write_text(f"""format = 1
        program = '{ROOT / "tests/stored/1/prints.gclbin"}'
        kernel = "prints"
        args.out = [0]
        case = [{{ args.at = 0, expect.out = [1] }}, {{ args.at = 1, expect.out = [1] }}]""")
    said = gatecl("test", tmp_path / "t.toml", ok=False).stdout
    assert "    at 0\n" in said and "loses printf's output at a failure, so build it again" in said


def test_a_test_shows_the_output_and_puts_it_in_its_report(tmp_path):
    (tmp_path / "k.cl").write_text(r"""kernel void k(global int *a, int at, int wide) {
        printf("<at>\t%d & on\n", at); a[at] = 1; if (wide) printf("%2000000d", 1); }""")
    cases = "".join(f"[[case]]\nargs = {{ at = {at}, wide = {wide} }}\n" for at, wide in [(0, 0), (9, 0), (0, 1)])
    (tmp_path / "t.toml").write_text(
        'format = 1\nprogram = "k.cl"\nkernel = "k"\nargs.a = 0\nreference = "k.cl"\n' + cases)
    said = gatecl("test", "t.toml", "--junit", "r.xml", ok=False, cwd=tmp_path).stdout
    assert "    kernel `k` printed:\n    <at>\t9 & on\n" in said and "kernel `k` of the reference printed:" in said
    passed, failed, cut = (it.text for it in ElementTree.parse(tmp_path / "r.xml").iter("system-out"))
    assert "<at>\t0 & on" in passed and failed == "kernel `k` printed:\n<at>\t9 & on\n"
    assert "the output is cut short" in cut
