"""The suite holds each workload once, and runs any of them by name."""

import json
import sys

from tests.helpers.commands import acceptance, run
from tests.helpers.paths import ACCEPTANCE, WORKLOADS


def test_each_kernel_belongs_to_one_group():
    script = "import suite; print(*(name for group in suite.GROUPS for name in group.WORKLOADS))"
    names = run(sys.executable, "-c", script, cwd=WORKLOADS, PYTHONPATH=ACCEPTANCE).stdout.split()
    assert sorted(names) == sorted(path.stem for path in WORKLOADS.glob("kernels/*.cl") if path.is_file())


def test_workloads_of_different_groups_run_together():
    names = ["vadd", "atax", "crc", "saxpy"]
    done = acceptance("measure.py", "--device=cpu", "--json", "--suite", WORKLOADS / "suite.py", *names)
    assert list(json.loads(done.stdout)) == names
