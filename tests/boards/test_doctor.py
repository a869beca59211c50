"""`gatecl doctor --test`, on simulated boards."""

import pytest

from tests.helpers import rigs
from tests.helpers.commands import gatecl


@pytest.mark.slow
def test_a_sound_board_passes_each_trial():
    said = gatecl("doctor", "--board", "sim:colorlight-i9", "--test").stdout
    assert "PROBLEM" not in said and "tests `colorlight-i9`: LFE5U-45F, 50 MHz, 8 MiB" in said
    assert all(f"ok       {trial}: " in said for trial in ["loading", "the link", "the memory", "single bytes"])


def test_a_failed_trial_says_what_to_check(tmp_path):
    board = rigs.board_file(tmp_path / "board.toml", "pcie", vendor="0x1234")
    said = gatecl("doctor", "--board", board, "--test", ok=False).stdout
    assert "PROBLEM  loading: " in said and "check the power" in said and "the memory" not in said
