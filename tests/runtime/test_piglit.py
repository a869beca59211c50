"""The quick part of piglit's `cl` profile. `make piglit` runs all of it."""

import sys

import pytest

from tests.helpers.commands import run
from tests.helpers.paths import ROOT


@pytest.mark.slow
def test_piglits_api_tests(device):
    run(sys.executable, ROOT / "tests/piglit/run.py", device, "api@*", "custom@*")
