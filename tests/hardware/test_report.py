"""What a user can see of the hardware compiler: its steps, and its report as data."""

import json
import re

import pytest

from tests.helpers.commands import gatecl
from tests.helpers.paths import ROOT

PAGE = (ROOT / "docs/passes.md").read_text()


def blocks(kind):
    return re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passes")
    (folder / "pairs.cl").write_text(blocks("c")[0])
    done = gatecl("build", "pairs.cl", "-o", "pairs.gclbin", cwd=folder, GATECL_DUMP="steps")
    (folder / "log.txt").write_text(done.stdout + done.stderr)
    return folder


def test_the_manual_quotes_what_the_passes_print(built):
    texts = [path.read_text() for path in [built / "log.txt", *(built / "steps").glob("5-*")]]
    printed = [{line.strip() for line in text.splitlines()} for text in texts]
    quoted = [set(block.splitlines()) for block in blocks("graph")]
    assert len(quoted) > 5
    assert [block for block in quoted if not any(block <= lines for lines in printed)] == []


def test_the_report_is_data(built):
    report = json.loads(gatecl("inspect", built / "pairs.gclbin", "--json").stdout)["report"]
    (kernel,) = report["kernels"]
    loop = kernel["loops"][-1]
    assert (loop["line"], loop["initiation_interval"], loop["trip_count"]) == (3, 4, "n")
    assert report["resources"]["dsps"] == report["estimated_resources"]["dsps"] == 2
    assert report["available_resources"]["luts"] == 117_000
