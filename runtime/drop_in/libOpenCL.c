/* A libOpenCL.so.1 for machines with no ICD loader. Each symbol has the version that loaders give it,
 * and is one jump through the dispatch table of libgatecl.so. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stddef.h>

__attribute__((visibility("hidden"))) cl_icd_dispatch dispatch;

__attribute__((constructor)) static void copy_dispatch_table(void) {
    cl_platform_id platform;
    clIcdGetPlatformIDsKHR(1, &platform, NULL);
    dispatch = **(cl_icd_dispatch **)platform;
}

#if defined(__x86_64__)
#define JUMP "jmp *dispatch + %c0(%%rip)"
#elif defined(__aarch64__)
#define JUMP "adrp x16, dispatch + %c0; ldr x16, [x16, :lo12:dispatch + %c0]; br x16"
#endif

#define EXPORT(name)                                                                              \
    __asm__(".pushsection .text.exports, \"ax\"; .balign 4; .globl jump_" #name "\n"              \
            ".type jump_" #name ", %%function; jump_" #name ": " JUMP "\n"                        \
            ".symver jump_" #name ", " #name "@@" VERSION ", remove; .popsection"                 \
            :                                                                                     \
            : "i"(offsetof(cl_icd_dispatch, name)));

/* Never called: only inside a function can assembly be given the offsets. */
__attribute__((used)) static void define_exports(void) {
#define VERSION "OPENCL_1.0"
    EXPORT(clBuildProgram) EXPORT(clCreateBuffer) EXPORT(clCreateCommandQueue) EXPORT(clCreateContext)
    EXPORT(clCreateContextFromType) EXPORT(clCreateEventFromEGLSyncKHR) EXPORT(clCreateFromEGLImageKHR)
    EXPORT(clCreateFromGLBuffer) EXPORT(clCreateFromGLRenderbuffer) EXPORT(clCreateFromGLTexture2D)
    EXPORT(clCreateFromGLTexture3D) EXPORT(clCreateImage2D) EXPORT(clCreateImage3D) EXPORT(clCreateKernel)
    EXPORT(clCreateKernelsInProgram) EXPORT(clCreateProgramWithBinary) EXPORT(clCreateProgramWithSource)
    EXPORT(clCreateSampler) EXPORT(clEnqueueAcquireEGLObjectsKHR) EXPORT(clEnqueueAcquireGLObjects)
    EXPORT(clEnqueueBarrier) EXPORT(clEnqueueCopyBuffer) EXPORT(clEnqueueCopyBufferToImage)
    EXPORT(clEnqueueCopyImage) EXPORT(clEnqueueCopyImageToBuffer) EXPORT(clEnqueueMapBuffer)
    EXPORT(clEnqueueMapImage) EXPORT(clEnqueueMarker) EXPORT(clEnqueueNDRangeKernel)
    EXPORT(clEnqueueNativeKernel) EXPORT(clEnqueueReadBuffer) EXPORT(clEnqueueReadImage)
    EXPORT(clEnqueueReleaseEGLObjectsKHR) EXPORT(clEnqueueReleaseGLObjects) EXPORT(clEnqueueTask)
    EXPORT(clEnqueueUnmapMemObject) EXPORT(clEnqueueWaitForEvents) EXPORT(clEnqueueWriteBuffer)
    EXPORT(clEnqueueWriteImage) EXPORT(clFinish) EXPORT(clFlush) EXPORT(clGetCommandQueueInfo)
    EXPORT(clGetContextInfo) EXPORT(clGetDeviceIDs) EXPORT(clGetDeviceInfo) EXPORT(clGetEventInfo)
    EXPORT(clGetEventProfilingInfo) EXPORT(clGetExtensionFunctionAddress) EXPORT(clGetGLContextInfoKHR)
    EXPORT(clGetGLObjectInfo) EXPORT(clGetGLTextureInfo) EXPORT(clGetImageInfo) EXPORT(clGetKernelInfo)
    EXPORT(clGetKernelWorkGroupInfo) EXPORT(clGetMemObjectInfo) EXPORT(clGetPlatformIDs)
    EXPORT(clGetPlatformInfo) EXPORT(clGetProgramBuildInfo) EXPORT(clGetProgramInfo) EXPORT(clGetSamplerInfo)
    EXPORT(clGetSupportedImageFormats) EXPORT(clReleaseCommandQueue) EXPORT(clReleaseContext)
    EXPORT(clReleaseEvent) EXPORT(clReleaseKernel) EXPORT(clReleaseMemObject) EXPORT(clReleaseProgram)
    EXPORT(clReleaseSampler) EXPORT(clRetainCommandQueue) EXPORT(clRetainContext) EXPORT(clRetainEvent)
    EXPORT(clRetainKernel) EXPORT(clRetainMemObject) EXPORT(clRetainProgram) EXPORT(clRetainSampler)
    EXPORT(clSetCommandQueueProperty) EXPORT(clSetKernelArg) EXPORT(clUnloadCompiler) EXPORT(clWaitForEvents)
#undef VERSION
#define VERSION "OPENCL_1.1"
    EXPORT(clCreateEventFromGLsyncKHR) EXPORT(clCreateSubBuffer) EXPORT(clCreateSubDevicesEXT)
    EXPORT(clCreateUserEvent) EXPORT(clEnqueueCopyBufferRect) EXPORT(clEnqueueReadBufferRect)
    EXPORT(clEnqueueWriteBufferRect) EXPORT(clReleaseDeviceEXT) EXPORT(clRetainDeviceEXT)
    EXPORT(clSetEventCallback) EXPORT(clSetMemObjectDestructorCallback) EXPORT(clSetUserEventStatus)
#undef VERSION
#define VERSION "OPENCL_1.2"
    EXPORT(clCompileProgram) EXPORT(clCreateFromGLTexture) EXPORT(clCreateImage)
    EXPORT(clCreateProgramWithBuiltInKernels) EXPORT(clCreateSubDevices) EXPORT(clEnqueueBarrierWithWaitList)
    EXPORT(clEnqueueFillBuffer) EXPORT(clEnqueueFillImage) EXPORT(clEnqueueMarkerWithWaitList)
    EXPORT(clEnqueueMigrateMemObjects) EXPORT(clGetExtensionFunctionAddressForPlatform)
    EXPORT(clGetKernelArgInfo) EXPORT(clLinkProgram) EXPORT(clReleaseDevice) EXPORT(clRetainDevice)
    EXPORT(clUnloadPlatformCompiler)
#undef VERSION
#define VERSION "OPENCL_2.0"
    EXPORT(clCreateCommandQueueWithProperties) EXPORT(clCreatePipe) EXPORT(clCreateSamplerWithProperties)
    EXPORT(clEnqueueSVMFree) EXPORT(clEnqueueSVMMap) EXPORT(clEnqueueSVMMemFill) EXPORT(clEnqueueSVMMemcpy)
    EXPORT(clEnqueueSVMUnmap) EXPORT(clGetKernelSubGroupInfoKHR) EXPORT(clGetPipeInfo) EXPORT(clSVMAlloc)
    EXPORT(clSVMFree) EXPORT(clSetKernelArgSVMPointer) EXPORT(clSetKernelExecInfo)
#undef VERSION
#define VERSION "OPENCL_2.1"
    EXPORT(clCloneKernel) EXPORT(clCreateProgramWithIL) EXPORT(clEnqueueSVMMigrateMem)
    EXPORT(clGetDeviceAndHostTimer) EXPORT(clGetHostTimer) EXPORT(clGetKernelSubGroupInfo)
    EXPORT(clSetDefaultDeviceCommandQueue)
#undef VERSION
#define VERSION "OPENCL_2.2"
    EXPORT(clSetProgramReleaseCallback) EXPORT(clSetProgramSpecializationConstant)
#undef VERSION
#define VERSION "OPENCL_3.0"
    EXPORT(clCreateBufferWithProperties) EXPORT(clCreateImageWithProperties)
    EXPORT(clSetContextDestructorCallback)
#undef VERSION
}
