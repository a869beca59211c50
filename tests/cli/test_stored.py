"""Files in each version of the stored formats. They are never made anew: a new version gets a folder of its own."""

import pytest

from tests.helpers.commands import gatecl
from tests.helpers.paths import ROOT


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/stored").iterdir()), ids=lambda it: it.name)
def test_stored_binaries_boards_and_test_files_still_run(folder):
    said = gatecl("test", folder / "tests.toml", "--board", f"sim:{folder / 'board.toml'}").stdout
    assert said.endswith("\n2 passed, 0 failed\n")
