// sharing_client BINARY ADDEND ROUNDS [cpu]: launches `add` from a binary again and again, and checks
// each result. It prints a dot for each round. With 0 rounds it goes on until it is killed.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ITEMS = 256 };

int main(int argc, char **argv) {
    static unsigned char bytes[1 << 22];
    const unsigned char *binary = bytes;
    size_t length = fread(bytes, 1, sizeof bytes, fopen(argv[1], "rb")), range = ITEMS;
    cl_uint addend = atoi(argv[2]), rounds = atoi(argv[3]), values[ITEMS];

    cl_platform_id platform;
    cl_device_id device;
    assert(!clGetPlatformIDs(1, &platform, NULL));
    assert(!clGetDeviceIDs(platform, argc > 4 ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &length, &binary, NULL, NULL);
    assert(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "add", NULL);

    for (cl_uint round = 0; !rounds || round < rounds; round++) {
        const cl_uint first = getpid() * 1000u + round;
        for (cl_uint i = 0; i < ITEMS; i++)
            values[i] = first + i;
        cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
        assert(!clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        for (int launch = 0; launch < 3; launch++)
            assert(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &range, NULL, 0, NULL, NULL));
        assert(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
        for (cl_uint i = 0; i < ITEMS; i++)
            assert(values[i] == first + i + 3 * addend);
        clReleaseMemObject(buffer);
        assert(write(1, ".", 1) == 1);
    }
}
