"""Seeded random host programs, which are judged by a model of their events.

In a program, any two commands that touch one byte are in order unless both only read it. So it has
one right result, however its other commands overlap.
"""

import os

# pyopencl reads this when it is imported. Its own cache would hide a change of the compiler.
os.environ["PYOPENCL_NO_CACHE"] = "1"
