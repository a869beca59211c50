"""Seeded random kernels, which must give the same bytes on two devices.

A kernel is free of races and of undefined behaviour by construction, and stays so when the shrinker
deletes a statement or replaces an expression by one of its parts.
"""

import os

# pyopencl reads this when it is imported. Its own cache would hide a change of the compiler.
os.environ["PYOPENCL_NO_CACHE"] = "1"
