# The host program needs a C compiler and the OpenCL headers: gcc and ocl-icd-opencl-dev on Debian.
LDLIBS = -lOpenCL

.PHONY: test run

test:
	gatecl test tests.toml

run: host
	gatecl exec -- ./host
