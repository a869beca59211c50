"""Boards that gatecl has no file for, whose shells come from their targets in `litex-boards`."""

import pytest

from tests.helpers import rigs
from tests.helpers.commands import run

pytestmark = pytest.mark.slow


def shell(folder, built_in, target, options="{}", ok=True):
    board = rigs.board_file(folder / "board.toml", built_in, target=f'"{target}"', options=options, bytes="0x10_0000")
    return run(rigs.RIG, "shell", board, rigs.build_step(board, "add", folder / "add.gclbin"), folder, ok=ok)


@pytest.mark.parametrize(("built_in", "target"), [("ecpix5-85f", "gsd_butterstick"), ("ulx3s-85f", "machdyne_schoko")])
def test_a_board_file_is_all_that_another_board_needs(built_in, target, tmp_path):
    shell(tmp_path, built_in, target)
    assert "gatecl_shell gatecl_shell(" in (tmp_path / "top.v").read_text()
    assert "LOCATE COMP" in (tmp_path / "top.lpf").read_text()


@pytest.mark.parametrize(("target", "options", "cause"), [
    ("nonesuch", "{}", "LiteX cannot load the target"),
    ("radiona_ulx3s", '{ colour = "red" }', "`colour` is not among the target's options"),
    ("lambdaconcept_ecpix5", "{}", "`data_bits` is 32, and its DRAM's controller has 128"),
])
def test_a_target_that_does_not_suit_is_refused_with_the_cause(target, options, cause, tmp_path):
    assert cause in shell(tmp_path, "ulx3s-85f", target, options, ok=False).stderr
