// Draws the Mandelbrot set on an accelerator and on a CPU, compares the two, and writes a BMP file.
// It uses only standard OpenCL:
//
//     cc mandelbrot.c -lOpenCL -o mandelbrot
//     gatecl exec -- ./mandelbrot mandelbrot.cl mandelbrot.bmp

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 480, HEIGHT = 360, PIXELS = WIDTH * HEIGHT };

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with OpenCL error %d\n", what, status);
        exit(1);
    }
}

static FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

static cl_device_id find_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count;
    check(clGetPlatformIDs(16, platforms, &count), "finding a platform");
    cl_device_id device;
    cl_int status = CL_DEVICE_NOT_FOUND;
    for (cl_uint i = 0; i < count && i < 16 && status != CL_SUCCESS; i++)
        status = clGetDeviceIDs(platforms[i], type, 1, &device, NULL);
    check(status, "finding a device");
    return device;
}

static cl_program build(cl_context context, cl_device_id device, const char *source) {
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "creating the program");
    status = clBuildProgram(program, 1, &device, "", NULL, NULL);
    if (status != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fputs(log, stderr);
    }
    check(status, "building the program");
    return program;
}

static void report(cl_device_id device, cl_device_type type, cl_event launch) {
    char name[256];
    cl_uint megahertz;
    cl_ulong start, end;
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "asking for the name");
    check(clGetDeviceInfo(device, CL_DEVICE_MAX_CLOCK_FREQUENCY, sizeof megahertz, &megahertz, NULL),
          "asking for the clock");
    check(clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL), "profiling");
    check(clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL), "profiling");
    printf("%s: %.2f ms", name, (end - start) / 1e6);
    if (type == CL_DEVICE_TYPE_ACCELERATOR)
        printf(", %llu cycles at %u MHz", (unsigned long long)((end - start) * megahertz / 1000), megahertz);
    printf("\n");
}

static void draw(cl_device_type type, const char *source, cl_uint *pixels) {
    cl_int status;
    cl_device_id device = find_device(type);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "creating the context");
    const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, profiling, &status);
    check(status, "creating the queue");
    cl_program program = build(context, device, source);
    cl_kernel kernel = clCreateKernel(program, "mandelbrot", &status);
    check(status, "creating the kernel");
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, PIXELS * sizeof *pixels, NULL, &status);
    check(status, "creating the buffer");

    const cl_float left = -2.2f, bottom = -1.2f, step = 3.2f / WIDTH;
    const cl_uint limit = 48;
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "setting pixels");
    check(clSetKernelArg(kernel, 1, sizeof left, &left), "setting left");
    check(clSetKernelArg(kernel, 2, sizeof bottom, &bottom), "setting bottom");
    check(clSetKernelArg(kernel, 3, sizeof step, &step), "setting step");
    check(clSetKernelArg(kernel, 4, sizeof limit, &limit), "setting limit");

    const size_t range[] = {WIDTH, HEIGHT};
    cl_event launch;
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, range, NULL, 0, NULL, &launch), "launching");
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, PIXELS * sizeof *pixels, pixels, 1, &launch, NULL),
          "reading the picture");
    report(device, type, launch);

    clReleaseEvent(launch);
    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

static void write_bmp(const char *path, const cl_uint *pixels) {
    // After "BM": the file's size, 0, where the pixels start, and a 40-byte header for 32 bits a pixel.
    const cl_uint header[13] = {54 + 4 * PIXELS, 0, 54, 40, WIDTH, HEIGHT, 1 | 32 << 16};
    FILE *file = open_file(path, "wb");
    fputs("BM", file);
    fwrite(header, sizeof header, 1, file);
    if (fwrite(pixels, sizeof *pixels, PIXELS, file) != PIXELS || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

int main(int argc, char **argv) {
    static char source[1 << 16];
    static cl_uint on_accelerator[PIXELS], on_cpu[PIXELS];
    if (argc != 3) {
        fprintf(stderr, "usage: %s KERNEL.cl PICTURE.bmp\n", argv[0]);
        return 2;
    }
    FILE *file = open_file(argv[1], "rb");
    source[fread(source, 1, sizeof source - 1, file)] = 0;
    fclose(file);

    draw(CL_DEVICE_TYPE_ACCELERATOR, source, on_accelerator);
    draw(CL_DEVICE_TYPE_CPU, source, on_cpu);
    int equal = 0;
    for (int i = 0; i < PIXELS; i++)
        equal += on_accelerator[i] == on_cpu[i];
    write_bmp(argv[2], on_accelerator);
    printf("%d of %d pixels are equal; the picture is %s\n", equal, PIXELS, argv[2]);
    return equal != PIXELS;
}
