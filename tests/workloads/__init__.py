"""The suite of workloads. `measure.py` and `compare.py` of tests/acceptance take a module of it as `--suite`.

`suite.py` has them all, for a choice by name. The groups are `twelve.py`, `loop_nests.py`, `hard_kinds.py` and
`more_kinds.py`. Those scripts look for each kernel in `kernels`, so the acceptance set's are linked there.
In these modules, `workloads` is tests/acceptance/workloads.py.
"""
