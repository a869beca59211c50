// A plain OpenCL program. It passes one array through each binary's kernel in turn, and prints a digest.
// A kernel with further arguments is told there that its buffers have no end, and runs far past them.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { ITEMS = 256, OPERAND = 0x12345 };
static cl_int status;

static void check(const char *what) {
    if (status != CL_SUCCESS) {
        printf("%s failed with %d\n", what, status);
        exit(1);
    }
}

static void hear(const char *message, const void *info, size_t size, void *data) {
    (void)info, (void)size, (void)data;
    printf("heard: %s\n", message);
}

static cl_kernel load(cl_context context, cl_device_id device, const char *path) {
    static unsigned char bytes[1 << 22];
    const unsigned char *binary = bytes;
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status);
    check("loading");
    cl_kernel kernel;
    status = clBuildProgram(program, 1, &device, "", NULL, NULL) | clCreateKernelsInProgram(program, 1, &kernel, NULL);
    check("building");
    return kernel;
}

int main(int count, char **paths) {
    cl_platform_id platform;
    cl_device_id device;
    status = clGetPlatformIDs(1, &platform, NULL);
    status = status ? status : clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    check("finding the accelerator");
    cl_context context = clCreateContext(NULL, 1, &device, hear, NULL, &status);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check("making a queue");

    cl_uint values[ITEMS], operand = OPERAND, endless = ~0u;
    for (cl_uint i = 0; i < ITEMS; i++)
        values[i] = i * 2654435761u;
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &status);
        check("making a buffer");
    }
    for (int at = 1, from = 0; at < count; at++) {
        cl_kernel kernel = load(context, device, paths[at]);
        cl_uint arguments;
        clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, NULL);
        clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[from]);
        clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[!from]);
        clSetKernelArg(kernel, 2, sizeof operand, &operand);
        for (cl_uint i = 3; i < arguments; i++)
            clSetKernelArg(kernel, i, sizeof endless, &endless);
        size_t items = arguments > 3 ? 16 * ITEMS : ITEMS;
        cl_event done;
        status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &done);
        check("enqueueing");
        if (clWaitForEvents(1, &done) != CL_SUCCESS) {
            printf("%s: the launch failed\n", paths[at]);
            continue;
        }
        from = !from;
        status = clEnqueueReadBuffer(queue, buffers[from], CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
        check("reading");
        cl_uint sum = 0;
        for (cl_uint i = 0; i < ITEMS; i++)
            sum = sum * 31 + values[i];
        printf("%s: %u\n", paths[at], sum);
    }
    return 0;
}
