"""Random kernels give the same bytes on the accelerator, under random stalls, as on the CPU."""

import sys

import pytest
from conftest import ROOT, run
from random_kernels.kernels import generate
from random_kernels.shrink import shrink


def compare(*arguments, **settings):
    run(sys.executable, "-m", "tests.random_kernels", *arguments, cwd=ROOT, timeout=900, **settings)


@pytest.mark.slow
def test_the_accelerator_agrees_with_the_cpu_under_stalls():
    compare(0, 200, GATECL_STALLS=1)


@pytest.mark.slow
def test_chains_and_forks_of_channels_agree_under_stalls():
    compare(0, 40, "--channels", GATECL_STALLS=1)


@pytest.mark.slow
def test_vectorised_code_agrees_with_unoptimised_code():
    compare(200, 50, "--device=cpu", "--reference=cpu -cl-opt-disable")


def test_a_seed_gives_one_kernel_in_every_process():
    script = "from tests.random_kernels.kernels import generate; print(*map(generate, range(20)))"
    first, second = (run(sys.executable, "-c", script, cwd=ROOT, PYTHONHASHSEED=seed).stdout for seed in (1, 2))
    assert first == second


def test_the_shrinker_keeps_only_what_fails():
    case = next(case for case in map(generate, range(100)) if "switch" in case.source() and "while" in case.source())
    small = shrink(case, lambda case: "switch" in case.source()).source()
    assert small.count("switch") == 1 and len(small) < len(case.source()) / 2
