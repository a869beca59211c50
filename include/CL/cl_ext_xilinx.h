/* What host programs for Vitis and SDAccel expect. Run them with `gatecl exec --as xilinx`. */

#ifndef GATECL_CL_EXT_XILINX_H
#define GATECL_CL_EXT_XILINX_H

#include <CL/cl_ext.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With this flag, the host pointer of clCreateBuffer leads to a cl_mem_ext_ptr_t. */
#define CL_MEM_EXT_PTR_XILINX (1u << 31)

typedef struct cl_mem_ext_ptr_t {
    /* A bank; or with a kernel, the index of the argument that the buffer becomes. */
    union { unsigned int flags, banks, argidx; };
    /* The host pointer. */
    union { void *obj, *host_ptr, *host_ptr_; };
    /* Null, or a kernel. */
    union { void *param; cl_kernel kernel; };
} cl_mem_ext_ptr_t;

/* A board has one memory, which all of these name. */
#define XCL_MEM_DDR_BANK0 (1 << 0)
#define XCL_MEM_DDR_BANK1 (1 << 1)
#define XCL_MEM_DDR_BANK2 (1 << 2)
#define XCL_MEM_DDR_BANK3 (1 << 3)
#define XCL_MEM_TOPOLOGY (1u << 31)

/* Features of cards, which gatecl refuses. The vendor's helper libraries name them, used or not. */
#define XCL_MEM_EXT_P2P_BUFFER (1 << 30)
#define XCL_MEM_EXT_HOST_ONLY (1 << 29)
#define CL_DEVICE_PCIE_BDF 0x1120

/* Likewise. clGetExtensionFunctionAddressForPlatform gives null for each. */
cl_int xclGetMemObjectFd(cl_mem memory, int *descriptor);
cl_int xclGetMemObjectFromFd(cl_context context, cl_device_id device, cl_mem_flags flags, int descriptor,
                             cl_mem *memory);
cl_int xclGetComputeUnitInfo(cl_kernel kernel, cl_uint unit, cl_uint name, size_t room, void *value, size_t *size);
void clCreateStream(void), clReleaseStream(void), clReadStream(void), clWriteStream(void), clPollStreams(void);

#ifdef __cplusplus
}
#endif

#endif
