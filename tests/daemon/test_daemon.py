"""gatecld, with OpenCL programs as its clients."""

import getpass
import os
import random
import select
import shutil
import signal
import socket
import stat
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers.commands import acceptance, gatecl, python, run
from tests.helpers.daemons import build_add, daemon_at, eventually, listens, started
from tests.helpers.paths import ACCEPTANCE, RELEASE, ROOT

# `spin` takes as many passes as it is told to, and `spun` says how its launch ended.
SPIN = """
queue = open_queue(os.environ.get("KIND", "accelerator"))
spin = cl.Kernel(cl.Program(queue.context, '''kernel void spin(global uint *out, ulong passes) {
    uint x = 1; for (ulong i = 0; i < passes; i++) x = (x ^ x << 5) + 1; *out = x; }''').build(), "spin")
out = cl.Buffer(queue.context, 0, 1 << 20)
def spun(passes):
    try:
        spin(queue, (1,), None, out, np.uint64(passes)).wait()
        return "done"
    except cl.Error:
        return "failed"
"""
FOREVER = SPIN + "print(spun(2**62))"
BRIEFLY = SPIN + "print(spun(10))"


@pytest.fixture
def daemon(tmp_path):
    with daemon_at(tmp_path / "socket") as daemon:
        yield daemon


def children(pid):
    pairs = (line.split() for line in run("ps", "-e", "-o", "pid=,ppid=").stdout.splitlines())
    return [child for child, parent in pairs if parent == str(pid)]


def pass_the_acceptance_scripts(remote, everything, **settings):
    """`--named` makes sure that the device is the daemon's, whose name has its host's."""
    workloads, scenarios = ([], []) if everything else (["vadd", "sobel"], ["write_out_of_bounds_is_stopped"])
    acceptance("measure.py", *workloads, "--named", " on ", GATECL_REMOTE=remote, **settings)
    acceptance("scenarios.py", *scenarios, "--named", " on ", GATECL_REMOTE=remote, **settings)


@pytest.mark.slow
def test_the_acceptance_scripts_pass_through_a_socket(daemon):
    pass_the_acceptance_scripts(daemon.address, everything=True)
    assert daemon.board()["launches"] > 12


@pytest.mark.slow
def test_the_acceptance_scripts_pass_through_ssh(tmp_path):
    for key in ["host", "user"]:
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {tmp_path}/host
        AuthorizedKeysFile {tmp_path}/user.pub
        PasswordAuthentication no
        StrictModes no
        PidFile none
        SetEnv PATH={RELEASE}:/usr/bin:/bin XDG_CACHE_HOME={os.environ["XDG_CACHE_HOME"]}""")
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    # ssh finds its settings by the password file, so a wrapper gives it the test's.
    (tmp_path / "ssh").write_text(f"#!/bin/sh\nexec {shutil.which('ssh')} -F none -i {tmp_path}/user -o BatchMode=yes "
                                  f'-o UserKnownHostsFile={tmp_path}/known "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with started("/usr/sbin/sshd", "-D", "-f", tmp_path / "sshd_config"):
        eventually(lambda: listens(socket.AF_INET, ("127.0.0.1", port)))
        pass_the_acceptance_scripts(f"ssh://{getpass.getuser()}@127.0.0.1:{port}", everything=False,
                                    PATH=f"{tmp_path}:{os.environ['PATH']}")


def test_the_usual_socket_is_found_with_no_settings_and_through_stdio(tmp_path, monkeypatch):
    monkeypatch.delenv("GATECL_REMOTE")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    with daemon_at(tmp_path / "gatecl/gatecld.sock") as daemon:
        assert stat.S_IMODE(daemon.path.stat().st_mode) == 0o660
        assert "another gatecld" in run(RELEASE / "gatecld", ok=False).stderr
        assert python(BRIEFLY).stdout == python(BRIEFLY, GATECL_REMOTE=f"exec:{RELEASE}/gatecld --stdio").stdout
        assert "design    spin" in gatecl("status").stdout and daemon.board()["launches"] == 2
    assert " on " not in gatecl("devices").stdout


@pytest.mark.parametrize(("remote", "cause"), [
    ("unix:missing", "cannot reach gatecld at missing"),
    ("exec:echo Welcome to the lab; cat", "is not gatecl: it says `Welcome `"),
    ("exec:true", "it hung up"),
    ("tcp:somewhere", "not unix:PATH, ssh://HOST or exec:COMMAND"),
])
def test_a_daemon_out_of_reach_is_an_error_and_no_board_stands_in(remote, cause):
    done = gatecl("devices", ok=False, GATECL_REMOTE=remote)
    assert cause in done.stderr and "accelerator" not in done.stdout


def test_a_mistake_in_the_config_has_its_line(tmp_path):
    (tmp_path / "config").write_text((ROOT / "daemon/gatecld.toml").read_text().replace("cpu =", "cpus ="))
    assert "line 11" in run(RELEASE / "gatecld", "--config", tmp_path / "config", ok=False).stderr


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = tmp_path / "gatecld.service"
    unit.write_text((ROOT / "daemon/gatecld.service").read_text().replace("/usr/bin/gatecld", f'"{RELEASE}/gatecld"'))
    assert "gatecld" not in run("systemd-analyze", "verify", unit).stderr


def test_a_client_that_dies_gives_back_the_board_and_its_memory(daemon):
    with daemon.client(FOREVER) as client:
        eventually(lambda: daemon.board()["running"] == ["spin"])
        # The command that last asked for the status may still be among them.
        [listed] = [it for it in daemon.status()["clients"] if it["buffers"]]
        assert (listed["process"], listed["jobs"], listed["memory_used"]) == (client.pid, 1, 1 << 20)
    eventually(lambda: not daemon.status()["clients"])
    assert (daemon.board()["running"], daemon.board()["memory_used"]) == ([], 0)
    assert python(BRIEFLY, GATECL_REMOTE=daemon.address).stdout == "done\n"


def test_the_watchdog_takes_the_board_back(tmp_path):
    with daemon_at(tmp_path / "socket", GATECL_TIMEOUT=1) as daemon:
        assert python(SPIN + "print(spun(2**62), spun(10))", GATECL_REMOTE=daemon.address).stdout == "failed done\n"
        assert "watchdog" in daemon.board()["last_fault"]


def test_events_fail_when_the_daemon_dies(daemon):
    with daemon.client(SPIN + "print(spun(2**62), spun(10))") as client:
        eventually(lambda: daemon.board()["running"])
        daemon.process.kill()
        assert client.communicate(timeout=30)[0] == "failed failed\n"


def test_a_stop_lets_the_running_launch_finish(daemon):
    with daemon.client(SPIN + "print(spun(3_000_000), spun(10))") as client:
        eventually(lambda: daemon.board()["running"])
        daemon.process.terminate()
        assert client.communicate(timeout=120)[0] == "done failed\n"
    assert daemon.process.wait(30) == 0 and not daemon.path.exists()


def test_a_queue_of_launches_waits_in_the_daemon_and_goes_on_after_a_fault(daemon):
    chain = """
        queue = open_queue("accelerator")
        source = "kernel void k(global int *v, int digit) { v[get_global_id(0)] = v[get_global_id(0)] * 10 + digit; }"
        append, gate = cl.Kernel(cl.Program(queue.context, source).build(), "k"), cl.UserEvent(queue.context)
        number, spoilt = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))
                          for _ in range(2))
        events = [append(queue, (1 + (digit == 5),), None, spoilt if digit == 5 else number, np.int32(digit),
                         wait_for=[gate] if digit == 1 else None) for digit in range(1, 9)]
        gate.set_status(0)
        events[-1].wait()
        assert [event.command_execution_status < 0 for event in events] == [digit == 5 for digit in range(1, 9)]
        times = [[at.queued, at.submit, at.start, at.end] for at in (event.profile for event in events[:4])]
        assert all(row == sorted(row) for row in times)
        try:
            events[4].wait()
        except cl.Error:
            cl.enqueue_copy(queue, result := np.zeros(1, np.int32), number)
            print(*result)"""
    with daemon.client("open_queue('accelerator'); print('holding'); input()", GATECL_HOLD=1) as holder:
        assert holder.stdout.readline() == "holding\n"
        with daemon.client(chain) as client:
            eventually(lambda: daemon.status()["clients"][-1]["jobs"] == 8)
            holder.kill()
            assert client.communicate(timeout=60)[0] == "1234678\n"


def test_a_client_may_hold_the_board_alone(daemon):
    with daemon.client(SPIN + "print('holding'); input(); print(spun(10)); input()", GATECL_HOLD=1) as holder:
        assert holder.stdout.readline() == "holding\n"
        with daemon.client(BRIEFLY) as other:
            eventually(lambda: daemon.board()["waiting"] == 1)
            print(file=holder.stdin, flush=True)
            assert holder.stdout.readline() == "done\n"
            assert (daemon.board()["launches"], daemon.board()["waiting"]) == (1, 1)
            holder.kill()
            assert other.communicate(timeout=60)[0] == "done\n"


def test_neither_a_kernel_nor_rtl_reaches_the_buffer_of_another_client(daemon, tmp_path):
    gatecl("pack", ACCEPTANCE / "own_rtl/blend.toml", "-o", tmp_path / "blend.gclbin")
    victim = """
        queue = open_queue("accelerator")
        input()
        secret = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096)
        cl.enqueue_copy(queue, secret, np.full(4096, 200, np.uint8))
        print("stored"); input()
        cl.enqueue_copy(queue, kept := np.zeros(4096, np.uint8), secret)
        print((kept == 200).all())"""
    # The victim's buffer is the next after `small`, so reading on from `small` leads into it.
    prober = f"""
        queue = open_queue("accelerator")
        out, small = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for size in [16384, 256])
        for buffer in out, small:
            cl.enqueue_copy(queue, buffer, np.zeros(buffer.size, np.uint8))
        print("placed"); input()
        copy = '''kernel void k(global char *a, global char *b, global char *c) {{
            c[get_global_id(0)] = a[get_global_id(0)]; }}'''
        for code in [[copy], [[queue.device], [open("{tmp_path}/blend.gclbin", "rb").read()]]]:
            for args in [(small, small, out), (out, out, small)]:
                try:
                    cl.Program(queue.context, *code).build().all_kernels()[0](queue, (16384,), None, *args).wait()
                except cl.Error:
                    cl.enqueue_copy(queue, seen := np.ones(16384, np.uint8), out)
                    print("stopped", seen.max())"""
    with daemon.client(prober) as prober, daemon.client(victim) as victim:
        assert prober.stdout.readline() == "placed\n"
        print(file=victim.stdin, flush=True)
        assert victim.stdout.readline() == "stored\n"
        assert prober.communicate("\n", timeout=120)[0] == "stopped 0\n" * 4
        assert victim.communicate("\n", timeout=60)[0] == "True\n"


def test_each_client_has_a_process_for_its_cpu_kernels(tmp_path):
    crash = """
        queue = open_queue("cpu")
        assert " on " in queue.device.name
        source = "kernel void k(ulong at) { *(global volatile int *)at = 1; }"
        try:
            cl.Kernel(cl.Program(queue.context, source).build(), "k")(queue, (1,), None, np.uint64(8)).wait()
        except cl.Error:
            print("failed")"""

    with daemon_at(tmp_path / "socket", "--cpu") as daemon:
        [nursery] = children(daemon.process.pid)
        with daemon.client(FOREVER, KIND="cpu") as spinner:
            eventually(lambda: any(client["jobs"] for client in daemon.status()["clients"]))
            assert python(crash, GATECL_REMOTE=daemon.address).stdout == "failed\n"
            assert python(BRIEFLY, GATECL_REMOTE=daemon.address, KIND="cpu").stdout == "done\n"
            assert spinner.poll() is None
        eventually(lambda: not children(nursery))


def memory_of(pid):
    """KiB that no file backs."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in ["RssAnon", "RssShmem"])


def descriptors_of(pid):
    """All but the two of each compiler worker that is kept for the simulator's models."""
    return len(os.listdir(f"/proc/{pid}/fd")) - 2 * len(children(pid))


@pytest.mark.slow
def test_32_clients_share_a_board_while_200_are_killed(daemon, tmp_path):
    run("cc", ROOT / "tests/daemon/sharing_client.c", "-o", tmp_path / "client", "-lOpenCL")
    binaries = {addend: build_add(tmp_path, addend) for addend in range(1, 9)}
    chance = random.Random(6)

    def share(kills):
        with ExitStack() as cleanup:
            def start(addend):
                command = [tmp_path / "client", binaries[addend], addend, 0]
                return cleanup.enter_context(started(*command, GATECL_REMOTE=daemon.address))

            clients = [start(1 + index % 8) for index in range(32)]
            for _ in range(kills):
                time.sleep(chance.uniform(0, 0.04))
                index = chance.randrange(32)
                clients[index].kill()
                assert clients[index].wait() == -signal.SIGKILL, "it met an error or a wrong result"
                clients[index] = start(1 + index % 8)
            # Each ends a round after all have been at it, so none is starved.
            for client in clients * 2:
                assert select.select([client.stdout], [], [], 120)[0] and os.read(client.stdout.fileno(), 1 << 16)
        eventually(lambda: not daemon.status()["clients"])

    pid = daemon.process.pid
    descriptors = descriptors_of(pid)
    share(kills=0)
    memory = memory_of(pid)
    share(kills=200)
    board = daemon.board()
    assert board["memory_used"] == board["faults"] == 0 and board["configurations"] < board["launches"]
    print(board, f"{descriptors} descriptors and {memory} KiB, then {descriptors_of(pid)} and {memory_of(pid)}")
    eventually(lambda: descriptors_of(pid) <= descriptors and memory_of(pid) < memory + 16384, seconds=30)
