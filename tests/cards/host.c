// `host BINARY` runs and checks the kernels of kernels.cl. `host BINARY SECONDS` is killed after so long, while one of them writes on.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 8 * 75, LETTERS = 101 };
static cl_int status;
static cl_context context;
static cl_command_queue queue;
static cl_program program;

static void check(const char *what) {
    if (status != CL_SUCCESS) {
        printf("%s failed\n", what);
        exit(1);
    }
}

static void hear(const char *message, const void *info, size_t size, void *data) {
    (void)info, (void)size, (void)data;
    printf("heard: %s\n", message);
}

static cl_mem buffer_of(void *bytes, size_t size) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, bytes, &status);
    check("making a buffer");
    return buffer;
}

static cl_event launch(const char *name, size_t items, int count, cl_mem *buffers, cl_ulong *scalar) {
    cl_kernel kernel = clCreateKernel(program, name, &status);
    for (int i = 0; i < count; i++)
        clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
    if (scalar)
        clSetKernelArg(kernel, count, sizeof *scalar, scalar);
    cl_event done;
    status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &done);
    check(name);
    clFlush(queue);
    return done;
}

static void compare(const char *name, cl_event done, cl_mem buffer, const void *expected, size_t size) {
    static char found[4 * WORDS];
    status = clWaitForEvents(1, &done);
    status = status ? status : clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, found, 0, NULL, NULL);
    check(name);
    printf("%s is %s\n", name, memcmp(found, expected, size) ? "wrong" : "right");
}

int main(int count, char **words) {
    cl_platform_id platform;
    cl_device_id device;
    status = clGetPlatformIDs(1, &platform, NULL);
    status = status ? status : clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    check("finding the accelerator");
    context = clCreateContext(NULL, 1, &device, hear, NULL, &status);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    static unsigned char bytes[1 << 22];
    const unsigned char *binary = bytes;
    size_t size = fread(bytes, 1, sizeof bytes, fopen(words[1], "rb"));
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status);
    status = status ? status : clBuildProgram(program, 1, &device, "", NULL, NULL);
    check("loading");

    static cl_uint values[3][WORDS];
    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) {
        for (int at = 0; at < WORDS; at++)
            values[i][at] = rand();
        buffers[i] = buffer_of(values[i], sizeof values[i]);
    }
    if (count > 2) {
        cl_ulong endless = ~0ul;
        cl_event first = launch("add", 1, 3, buffers, NULL);
        clWaitForEvents(1, &first);
        launch("scribble", 1, 3, buffers, &endless);
        sleep(atoi(words[2]));
        raise(SIGKILL);
    }
    for (int at = 0; at < WORDS; at++)
        values[2][at] += values[0][at] + values[1][at];
    compare("add", launch("add", WORDS / 8, 3, buffers, NULL), buffers[2], values[2], sizeof values[2]);

    // Bytes at an odd place go to the board, and their neighbours there stay.
    unsigned char *from = (unsigned char *)values[0], *to = (unsigned char *)values[2];
    memset(to + 1001, 7, 70);
    status = clEnqueueWriteBuffer(queue, buffers[2], CL_TRUE, 1001, 70, to + 1001, 0, NULL, NULL);
    check("writing");
    for (int at = 0; at < LETTERS; at++)
        to[3 * at] = from[at] + 1;
    compare("spread", launch("spread", LETTERS, 2, (cl_mem[]){buffers[0], buffers[2]}, NULL), buffers[2], to, sizeof values[2]);
    return 0;
}
