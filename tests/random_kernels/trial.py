"""Tries seeds on the devices. A process has one set of stalls, so each half of the seeds has its own."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from .case import Case
from .compare import Difference, Runner, Verdict, judge
from .generators import GENERATORS, generator_of
from .shrink import shrink


@dataclass(frozen=True)
class Settings:
    generator: str | None
    devices: tuple[str, ...]
    reference: str
    without: frozenset[str]
    batch: int
    shows: bool
    shrinks: bool


@dataclass(frozen=True)
class Report:
    generator: str
    agrees: bool
    remarks: frozenset[str]
    text: str


runner = cache(Runner)


def prepare_process(stalls: str | None) -> None:
    os.environ.setdefault("GATECL_TIMEOUT", "60")
    # A launch is over long before a compiled model would have paid for itself.
    os.environ.setdefault("GATECL_ENGINE", "interpreter")
    os.environ["GATECL_STALLS"] = stalls or ""


def verdicts(settings: Settings, cases: list[Case]) -> list[Verdict]:
    return judge(cases, [runner(name) for name in settings.devices], runner(settings.reference))


def shrunk(settings: Settings, case: Case, found: Difference) -> Case:
    there = replace(settings, devices=(found.device,))

    def fails_alike(smaller: Case) -> bool:
        other = verdicts(there, [smaller])[0].difference if smaller.is_defined() else None
        return other is not None and (other.kind, other.device) == (found.kind, found.device)

    return shrink(case, fails_alike)


def try_program(settings: Settings, generator: str, cases: list[Case]) -> Iterator[Report]:
    """A kernel that fails among others is tried alone. If it then passes, its company or its timing mattered."""
    together = verdicts(settings, cases)
    alone = [
        verdicts(settings, [case])[0] if shared.difference and len(cases) > 1 else shared
        for case, shared in zip(cases, together, strict=True)
    ]
    broke_build = any(it.difference and "Build" in it.difference.kind for it in alone)
    for case, shared, own in zip(cases, together, alone, strict=True):
        found = own.difference or (None if broke_build else shared.difference)
        text = f"{case}\n" if settings.shows else ""
        if found:
            text += f"seed {case.seed} of {generator}: {found.kind} on {found.device}: {found.details}\n"
            if not own.difference:
                text += f"It failed in one program with the seeds {[it.seed for it in cases]}, and not alone.\n{case}\n"
            elif settings.shrinks:
                text += f"{shrunk(settings, case, found)}\n"
        yield Report(generator, found is None, frozenset(own.remarks), text)


def try_seeds(settings: Settings, seeds: range) -> list[Report]:
    """Starting Clang costs as much as all the rest of a small kernel, so kernels of one kind share programs."""
    kinds = defaultdict[tuple[str, int | None, int | None, str], list[Case]](list)
    for seed in seeds:
        generator = settings.generator or generator_of(seed)
        case = GENERATORS[generator](seed, settings.without)
        kinds[generator, case.lanes, case.budget, case.options].append(case)
    reports: list[Report] = []
    for (generator, *_), cases in kinds.items():
        size = settings.batch if cases[0].shares_programs else 1
        for at in range(0, len(cases), size):
            reports += try_program(settings, generator, cases[at : at + size])
    return reports
