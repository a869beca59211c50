"""A forked child's calls work or are refused, and its parent goes on."""

import textwrap

import pytest

from tests.helpers.commands import python
from tests.helpers.daemons import daemon_at, eventually

HELPERS = """
import random, signal, threading, time
def devices(kind):
    return cl.get_platforms()[0].get_devices(getattr(cl.device_type, kind.upper()))[:1]
def count_up(context):
    # A source that no cache has, so that the compiler is needed.
    queue, value, result = cl.CommandQueue(context), random.SystemRandom().getrandbits(30), np.zeros(4096, np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=result)
    program = cl.Program(context, f"kernel void k(global int *a) {{ a[get_global_id(0)] += {value}; }}").build()
    program.k(queue, result.shape, None, buffer)
    cl.enqueue_copy(queue, result, buffer)
    assert (result == value).all()
def code_of(call):
    try:
        call()
    except cl.Error as error:
        return error.code
def in_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def forking(script, *arguments, **settings):
    return python(HELPERS + textwrap.dedent(script), *arguments, **settings)


@pytest.fixture
def daemon(tmp_path):
    with daemon_at(tmp_path / "socket", "--board", "sim") as daemon:
        yield daemon


@pytest.fixture(params=["cpu", "accelerator", "daemon"])
def forking_on_each(request):
    remote = request.getfixturevalue("daemon").address if request.param == "daemon" else ""
    return lambda script: forking(script, "cpu" if request.param == "cpu" else "accelerator", GATECL_REMOTE=remote)


def test_a_child_of_a_busy_parent_is_refused_and_may_release_all_that_it_has(forking_on_each):
    done = forking_on_each("""
        context = cl.Context(devices(sys.argv[1]))
        count_up(context)
        queue, buffer, gate = cl.CommandQueue(context), cl.Buffer(context, 0, 4), cl.UserEvent(context)
        program = cl.Program(context, "kernel void k(global int *a) { *a += 1; }").build()
        cl.enqueue_fill_buffer(queue, buffer, np.int32(7), 0, 4).wait()
        pending, stop = program.k(queue, (1,), None, buffer, wait_for=[gate]), threading.Event()
        def keep_busy():
            own_queue, own_buffer = cl.CommandQueue(context), cl.Buffer(context, 0, 4)
            while not stop.is_set():
                cl.enqueue_copy(own_queue, np.zeros(1, np.int32), own_buffer)
        busy = threading.Thread(target=keep_busy, daemon=True)
        busy.start()
        def child():
            assert code_of(lambda: cl.Context(context.devices)) == cl.status_code.DEVICE_NOT_AVAILABLE
            assert not devices(sys.argv[1])[0].available
            for call in queue.finish, pending.wait, lambda: gate.set_status(0), lambda: cl.Buffer(context, 0, 4):
                assert code_of(call) == cl.status_code.OUT_OF_RESOURCES
            buffer.release()
        for _ in range(3):
            in_child(child)
        stop.set()
        busy.join()
        gate.set_status(0)
        cl.enqueue_copy(queue, result := np.zeros(1, np.int32), buffer)
        assert result[0] == 8
        count_up(context)
    """)
    assert done.stderr.count("this process was forked from one that was using gatecl") == 3
    assert "clean-up operation failed" not in done.stderr


def test_a_child_works_if_its_parent_has_made_no_context(forking_on_each):
    forking_on_each("""
        in_child(lambda: count_up(cl.Context(devices(sys.argv[1]))))
        listed = devices(sys.argv[1])
        def work():
            count_up(cl.Context(listed))
        in_child(lambda: (in_child(work), work()))
        work()
    """)


def test_a_child_is_refused_a_board_that_its_parent_holds(daemon):
    done = forking("""
        listed = devices("accelerator")
        def child():
            assert code_of(lambda: cl.Context(listed)) == cl.status_code.DEVICE_NOT_AVAILABLE
            count_up(cl.Context(devices("cpu")))
        in_child(child)
        count_up(cl.Context(listed))
    """, GATECL_REMOTE=daemon.address, GATECL_HOLD=1)
    assert "with GATECL_HOLD the parent process has" in done.stderr


def test_a_child_that_lives_on_keeps_nothing_of_its_parents_in_the_daemon(daemon):
    with daemon.client("""
        import time
        queue = open_queue("accelerator")
        cl.enqueue_copy(queue, buffer := cl.Buffer(queue.context, 0, 4096), np.zeros(4096, np.uint8))
        if os.fork():
            print("forked")
            time.sleep(600)
        # Until the test closes the input.
        sys.stdin.read()
        os._exit(0)
    """) as parent:
        assert parent.stdout.readline() == "forked\n" and daemon.board()["memory_used"] > 0
        parent.kill()
        eventually(lambda: daemon.board()["memory_used"] == 0)
