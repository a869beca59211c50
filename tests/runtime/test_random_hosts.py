"""Random host programs give what a model of their events says."""

import sys

import pytest

from tests.helpers.commands import run
from tests.helpers.daemons import daemon_at
from tests.helpers.paths import ROOT
from tests.random_hosts import program as host
from tests.random_hosts.generate import generate
from tests.random_hosts.model import Model, Unsound
from tests.random_hosts.program import Area, Command, Program, Queue
from tests.random_hosts.shrink import is_sound, shrink


def judge(*arguments, **settings):
    return run(sys.executable, "-m", "tests.random_hosts", *arguments, "--situations", cwd=ROOT, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "accelerator", "all"])
def test_programs_agree_with_the_model_and_reach_every_situation(device):
    judge(0, 100, "--device", device)


@pytest.mark.slow
def test_programs_agree_with_the_model_on_a_daemons_devices_and_a_local_one(tmp_path):
    with daemon_at(tmp_path / "socket", "--board", "sim", "--cpu") as daemon:
        assert judge(100, 150, GATECL_REMOTE=daemon.address).stdout.splitlines()[-1].count(" and ") == 2


def test_a_situation_that_is_never_reached_is_a_failure():
    assert "NEVER" in judge(0, 1, "--device", "cpu", ok=False).stdout


def test_the_model_refuses_a_race_and_a_wait_without_end():
    def model(*steps):
        return Model(Program(("fresh",), (Queue(0, is_in_order=False),), dict(enumerate(steps))))

    write, read = Command(host.Write(Area(0, 0, (8, 1, 1))), 0), Command(host.Read(Area(0, 7, (2, 1, 1))), 0)
    assert model(write, Command(host.Barrier(), 0), read).found[2].tolist() == [host.noise(0, 8)[7], 0]
    with pytest.raises(Unsound):
        model(write, Command(host.Marker(), 0), read)
    with pytest.raises(Unsound):
        model(host.UserEvent(fails=False), Command(host.Marker(), 0, (0,)), host.Finish(0))


def test_the_shrinker_keeps_only_what_fails():
    def unmaps(program):
        return any(isinstance(step, Command) and isinstance(step.action, host.Unmap) for step in program.steps.values())

    large = next(it for seed in range(100) if unmaps(it := generate(seed, 2)) and len(it.steps) > 30)
    small = shrink(large, unmaps)
    assert is_sound(small) and [type(step) for step in small.steps.values()] == [Command, host.UseMapping, Command]
