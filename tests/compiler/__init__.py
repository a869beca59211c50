"""OpenCL C and its builds, on both devices."""
