"""Seeded random kernels, which must give the same bytes on every device.

A kernel is free of races and of undefined behaviour by construction. When the shrinker deletes a
statement or replaces an expression by one of its parts, it stays so, or else its model says that it has not.
"""

import os
import warnings

# pyopencl reads this when it is imported. Its own cache would hide a change of the compiler.
os.environ["PYOPENCL_NO_CACHE"] = "1"
# NumPy's idle threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The log holds the remarks.
warnings.filterwarnings("ignore", "Non-empty compiler output")
