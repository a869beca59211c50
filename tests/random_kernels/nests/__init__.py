"""Loop nests with the vendors' pragmas and attributes, each written twice: in OpenCL C and as a model in Python.

The model gives the right result without any compiler. It also measures each loop's dependences, and
`#pragma ivdep` is written from those, so a promise is true and as bold as it can be, even after shrinking.
"""
