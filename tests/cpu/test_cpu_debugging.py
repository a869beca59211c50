"""gdb on a kernel of the CPU device."""

import sys

from tests.helpers.commands import PRELUDE, run

KERNEL = """typedef struct { int low; float4 high; } Pair;
int twice(int x) {
    int doubled = 2 * x;
    return doubled;
}
kernel void sum(global int *out, int step) {
    local int tile[4];
    int me = get_local_id(0);
    Pair pair = {me, 1.5f};
    tile[me] = twice(me) + twice(step);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 2; i++) {
        int me = tile[i];
        pair.low += me;
    }
    out[me] = pair.low;
}
"""
HOST = f"""{PRELUDE}
queue = open_queue("cpu")
kernel = cl.Program(queue.context, {KERNEL!r}).build("-g -cl-opt-disable").sum
kernel(queue, (4,), (4,), cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16), np.int32(10)).wait()
print("the launch ended")
"""
SESSION = [
    ("set breakpoint pending on", ""), ("tbreak program.cl:3 if x == 1", ""), ("run", "at program.cl:3"),
    ("print x", "$1 = 1\n"), ("tbreak program.cl:14 if i == 1", ""), ("continue", "at program.cl:14"),
    ("print me", "$2 = 22"), ("print tile", "$3 = {20, 22, 24, 26}"), ("tbreak program.cl:16 if me == 2", ""),
    ("continue", "at program.cl:16"), ("print pair", "$4 = {low = 44, high = {1.5, 1.5, 1.5, 1.5}}"),
    ("print out[1] + step", "$5 = 53"), ("continue", "the launch ended"),
]


def test_gdb_stops_at_a_line_and_prints_its_variables():
    commands = [word for command, _ in SESSION for word in ("-ex", command)]
    done = run("gdb", "-batch", "-nx", *commands, "--args", sys.executable, "-c", HOST)
    assert [expected for _, expected in SESSION if expected not in done.stdout] == [], done.stdout + done.stderr
