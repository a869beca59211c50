// Runs kernel.cl on the accelerator. It is plain OpenCL, and knows nothing of gatecl.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1024 };

static cl_int status;

// Stops the program if the statement leaves an error in `status`.
#define CHECK(statement)                                                                     \
    do {                                                                                     \
        statement;                                                                           \
        if (status != CL_SUCCESS) {                                                          \
            fprintf(stderr, "%s:%d: OpenCL error %d\n", __FILE__, __LINE__, (int)status);    \
            exit(1);                                                                         \
        }                                                                                    \
    } while (0)

static void tell(const char *why, const void *details, size_t size, void *context) {
    (void)details, (void)size, (void)context;
    fprintf(stderr, "%s\n", why);
}

int main(void) {
    cl_platform_id platforms[16];
    cl_device_id device = NULL;
    cl_uint count;
    CHECK(status = clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16 && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    CHECK(status = device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND);

    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    const char *source = "#include \"kernel.cl\"";
    CHECK(context = clCreateContext(NULL, 1, &device, tell, NULL, &status));
    CHECK(queue = clCreateCommandQueueWithProperties(context, device, NULL, &status));
    CHECK(program = clCreateProgramWithSource(context, 1, &source, NULL, &status));
    CHECK(status = clBuildProgram(program, 1, &device, "-I .", NULL, NULL));
    CHECK(kernel = clCreateKernel(program, "saxpy", &status));

    static float a = 2, x[COUNT], y[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i, y[i] = 1;
    float *arrays[] = {x, y, out};
    cl_mem buffers[3];
    CHECK(status = clSetKernelArg(kernel, 0, sizeof a, &a));
    for (int i = 0; i < 3; i++) {
        CHECK(buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, arrays[i], &status));
        CHECK(status = clSetKernelArg(kernel, 1 + i, sizeof buffers[i], &buffers[i]));
    }

    const size_t range = COUNT;
    cl_event launch;
    CHECK(status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &range, NULL, 0, NULL, &launch));
    CHECK(status = clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof out, out, 1, &launch, NULL));

    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += out[i] == a * x[i] + y[i];
    printf("%d of %d results are right\n", right, COUNT);
    return right != COUNT;
}
