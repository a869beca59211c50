"""What reaches the network, with a socket of the test's own in the board's place. `tests/shells` has the real shell."""

import socket

import pytest

from tests.helpers import rigs
from tests.helpers.commands import gatecl, python

LIST = "print([it.name for it in cl.get_platforms()[0].get_devices(cl.device_type.ACCELERATOR)])"


@pytest.fixture
def silent():
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        port.setblocking(False)
        yield port


@pytest.fixture
def board(silent, tmp_path):
    load = f'"preloaded"\nport = {silent.getsockname()[1]}'
    return f"{rigs.board_file(tmp_path / 'board.toml', 'colorlight-i9', load=load)}@127.0.0.1"


def test_a_board_is_never_reached_without_an_address(board):
    assert "it has no address" in gatecl("devices", ok=False, GATECL_BOARD=board.partition("@")[0]).stderr


def test_listing_a_board_sends_it_nothing(board, silent):
    assert python(LIST, GATECL_BOARD=board).stdout == "['gatecl colorlight-i9']\n"
    with pytest.raises(BlockingIOError):
        silent.recv(2048)


@pytest.mark.slow
def test_a_silent_board_is_an_error_that_says_what_to_check(board, silent):
    script = """
        queue = open_queue("accelerator")
        cl.enqueue_copy(queue, cl.Buffer(queue.context, 0, 32), np.ones(4))
    """
    said = python(script, ok=False, GATECL_BOARD=board).stderr
    assert f"nothing answers at 127.0.0.1:{silent.getsockname()[1]}: check" in said and silent.recv(2048)
