"""Random kernels give the right bytes on both devices, and reach each of the compiler's optimisations."""

import re
import sys
from math import inf

import pytest

from tests.helpers.commands import run
from tests.helpers.paths import ROOT
from tests.random_kernels.generators import GENERATORS
from tests.random_kernels.nests.machine import Machine, Memory
from tests.random_kernels.nests.model import promises
from tests.random_kernels.shrink import shrink


def compare(*arguments, **settings):
    return run(sys.executable, "-m", "tests.random_kernels", *arguments, cwd=ROOT, timeout=900, **settings).stdout


def cases(generator, count=200):
    return (GENERATORS[generator](seed, frozenset()) for seed in range(count))


@pytest.mark.slow
def test_both_devices_are_right_and_every_optimisation_is_reached():
    output = compare(0, 270) + compare(0, 80, "--generator=tasks", "--device=accelerator -gatecl-lanes=1")
    output += compare(0, 120, "--generator=loops", GATECL_STALLS=1)
    output += compare(0, 40, "--channels", "--device=accelerator", "--reference=cpu", GATECL_STALLS=1)
    reached = {name for line in re.findall(r"reached: (.*)", output) for name in re.findall(r"(\w+) \d+", line)}
    known = set(re.findall(r'^    \w+ "(\w+)",$', (ROOT / "compiler/ir/src/remark.rs").read_text(), re.MULTILINE))
    assert reached == known


@pytest.mark.slow
def test_control_flow_is_right_under_stalls():
    compare(0, 100, "--generator=control", GATECL_STALLS=1)


@pytest.mark.slow
def test_kernels_that_are_folded_as_far_as_they_go_are_right():
    assert "folded" in compare(0, 40, "--generator=control", "--device=accelerator -gatecl-budget=1")


@pytest.mark.slow
def test_the_models_agree_with_unoptimised_code():
    compare(400, 100, "--device=cpu -cl-opt-disable")


def test_a_wrong_result_fails_the_run_and_is_shown_shrunk():
    seed = next(case.seed for case in cases("launches") if "atomic_add" in case.source())
    output = compare(seed, "--generator=launches", "--device=cpu -Datomic_add=atomic_sub", ok=False)
    assert f"seed {seed} of launches: wrong result on cpu" in output and "0 of 1 kernels agree" in output
    shown = output[output.index("#pragma OPENCL") : output.rindex("}")]
    assert shown.count("atomic_add") == 1 and "for (" not in shown


def test_a_seed_gives_one_kernel_in_every_process():
    script = """
from tests.random_kernels.generators import GENERATORS
print(*(generate(seed, frozenset()) for generate in GENERATORS.values() for seed in range(20)))"""
    first, second = (run(sys.executable, "-c", script, cwd=ROOT, PYTHONHASHSEED=seed).stdout for seed in (1, 2))
    assert first == second


def test_the_shrinker_keeps_only_what_fails():
    case = next(case for case in cases("control") if "switch" in case.source() and "while" in case.source())
    small = shrink(case, lambda case: "switch" in case.source()).source()
    assert small.count("switch") == 1 and len(small) < len(case.source()) / 2


def test_a_promise_is_as_bold_as_the_loops_dependences_allow():
    machine = Machine()
    read_later, read_first, written_twice, own = (machine.pointer(Memory([0] * 20, 32)) for _ in range(4))
    named = {"a": read_later, "b": read_first, "c": written_twice, "d": own, "p": own.or_else(read_first, True)}
    for i in machine.watch("i", range(10), named):
        read_later[i + 5] = read_later[i]
        read_first[i] = read_first[i + 3]
        written_twice[i // 2] = 1
        own[i] += 1
        machine.array(1, 32)[0] = 1
    assert machine.distances["i"] == {"": 1, "a": 5, "b": 3, "c": 1, "d": inf, "p": 3}
    clauses = ["array(a) safelen(5)", "array(b) safelen(3)", "array(d)", "array(p) safelen(3)"]
    assert promises(machine.distances["i"], of_all=True) == [f"#pragma ivdep {it}" for it in clauses]
    assert promises({"": 3, "a": 5}, of_all=True) == ["#pragma ivdep safelen(3)"]
