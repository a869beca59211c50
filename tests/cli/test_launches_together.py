"""How `gatecl test` launches: cycles that repeat, launches in order, and no case that hangs."""

import re

import pytest

from tests.helpers.commands import gatecl
from tests.helpers.daemons import daemon_at

SOURCE = """channel int near, far, aside;
    kernel void source(int from, int n) { for (int i = 0; i < n; i++) write_channel_intel(near, from + i); }
    __attribute__((autorun)) kernel void thin() {
        for (int i = 1;; i++) { int x = read_channel_intel(near); if (i % EVERY == 0) write_channel_intel(far, x); } }
    kernel void sink(global int *out, int m) { for (int i = 0; i < m; i++) out[i % 4] = read_channel_intel(far); }
    kernel void push() { for (int i = 0; i < 99; i++) write_channel_intel(aside, i); }
    kernel void pull(global int *out) { *out = read_channel_intel(aside); }
    kernel void spin(volatile global int *out) { printf("spinning"); while (!*out); }
    kernel void append(global int *out, int digit) { *out = *out * 10 + digit; }"""
PAIR = 'together = true\nlaunch = [{ kernel = "source" }, { kernel = "sink" }]\n'


@pytest.fixture(scope="module", params=["here", "daemon"])
def remote(request, tmp_path_factory):
    if request.param == "here":
        yield ""
        return
    with daemon_at(tmp_path_factory.mktemp("daemon") / "socket") as daemon:
        yield daemon.address


@pytest.fixture
def check(tmp_path, remote):
    def run_cases(*cases, status=0):
        (tmp_path / "k.cl").write_text(SOURCE)
        tables = "".join(f"[[case]]\n{case}\n" for case in cases)
        (tmp_path / "t.toml").write_text(
            f'format = 1\nprogram = "k.cl"\noptions = "-DEVERY=16"\nargs.out.count = 4\n{tables}')
        done = gatecl("test", "t.toml", ok=status == 0, cwd=tmp_path, timeout=100, GATECL_REMOTE=remote)
        assert done.returncode == status, done.stdout
        return done.stdout

    return run_cases


def test_cycles_count_from_the_first_start_and_repeat(check):
    said = check(*[PAIR + "args = { from = 0, n = 4096, m = 256 }\nexpect.out = [4047, 4063, 4079, 4095]"] * 6)
    [cycles] = set(re.findall(r"ok \((\d+) cycles", said))
    assert 4096 < int(cycles) < 4400


def test_launches_of_one_kernel_keep_their_order_on_both_devices(check):
    digits = ", ".join(f'{{ kernel = "append", args.digit = {digit} }}' for digit in range(1, 10))
    sources = ", ".join(f'{{ kernel = "source", args.from = {100 * at} }}' for at in range(4))
    rows = [(digits, "", [123456789, 0, 0, 0]),
            ('{ kernel = "sink" }, ' + sources, "args.n = 16\nargs.m = 4", [15, 115, 215, 315])]
    for launches, args, expected in rows:
        case = f"together = true\nlaunch = [{launches}]\n{args}\n"
        check(f"{case}expect.out = {expected}", *[f'{case}reference = "k.cl"'] * 3)


def test_a_case_whose_kernels_all_wait_fails_and_names_them(check):
    two = 'together = true\nlaunch = [{ kernel = "push" }, { kernel = "sink" }]\nargs.m = 1\nexpect.out = 0'
    said = check(PAIR + "args = { from = 0, n = 64, m = 5 }\nexpect.out = 0", two, 'kernel = "pull"\nexpect.out = 0',
                 PAIR + "args = { from = 0, n = 64, m = 4 }\nexpect.out = [15, 31, 47, 63]", status=1)
    starved, both, alone = re.findall("every launch has ended or waits on a channel: (.*)", said)
    assert re.match(r"kernel `sink` waits at k.cl:5 .*`far`.*; kernel `thin` .*`near`.*, for kernel `source`", starved)
    assert "`push` waits" in both and "`sink` waits" in both and "`pull` waits" in alone
    assert said.endswith("1 passed, 3 failed\n")


def test_a_reference_whose_kernels_all_wait_is_named_too(check):
    reference = 'reference = { program = "k.cl", options = "-DEVERY=17" }'
    said = check(PAIR + "args = { from = 0, n = 64, m = 4 }\n" + reference, status=2)
    assert re.search(r"reference: every launch has ended or waits on a channel: kernel `sink` .*`thin`", said)


def test_a_budget_ends_a_hang(check):
    said = check('kernel = "spin"\nmax_cycles = 1000', 'kernel = "spin"\nargs.out = 1\nmax_cycles = 1000', status=1)
    assert "kernel `spin` was stopped, as it ran far past the budget of 1000 cycles" in said
    assert said.count("    spinning\n") == 2 and said.endswith("1 passed, 1 failed\n")
