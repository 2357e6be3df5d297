/* Stands in for <cuda.h> and <hip/hip_runtime_api.h>. A kernel's handle is its name. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Module *CUmodule, *hipModule_t;
typedef struct Stream *CUstream, *hipStream_t;
typedef const char *CUfunction, *hipFunction_t;
typedef unsigned long long CUdeviceptr;
typedef int CUdevice;
typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef struct { cuuint64_t opaque[16]; } CUtensorMap;
enum {
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
    CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
    CU_TENSOR_MAP_SWIZZLE_128B = 3,
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0
};

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"

static int launch_error;

static inline int cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    *kernel = name;
    return 0;
}

static inline int cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y,
                                 unsigned z, unsigned shared, CUstream stream, void **arguments, void **extra) {
    printf("launch %s: %u groups of %u, %u shared\n", kernel, gx * gy * gz, x * y * z, shared);
    return launch_error;
}

static inline int cuFuncSetAttribute(CUfunction kernel, int attribute, int value) {
    printf("allow %s %d shared\n", kernel, value);
    return 0;
}

static inline int cuCtxGetDevice(CUdevice *device) { return *device = 0; }

static inline int cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
    *value = 5;
    return 0;
}

static inline int cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
    printf("allocate %zu\n", bytes);
    *address = 0x900000;
    return 0;
}

static inline int cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    printf("free %llx\n", address);
    return 0;
}

static inline int cuTensorMapEncodeTiled(CUtensorMap *map, int type, cuuint32_t rank, void *address,
                                         const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *tile,
                                         const cuuint32_t *steps, int interleave, int swizzle, int promotion, int fill) {
    printf("map %p: %u x %u, %u apart, in %u x %u\n", address, (unsigned)sizes[0], (unsigned)sizes[1],
           (unsigned)strides[0], tile[0], tile[1]);
    return 0;
}

#pragma clang diagnostic pop

#define hipModuleGetFunction cuModuleGetFunction
#define hipModuleLaunchKernel cuLaunchKernel

static inline int hipMallocAsync(void **address, size_t bytes, hipStream_t stream) {
    CUdeviceptr number;
    int error = cuMemAllocAsync(&number, bytes, stream);
    *address = (void *)number;
    return error;
}

static inline int hipFreeAsync(void *address, hipStream_t stream) {
    return cuMemFreeAsync((CUdeviceptr)address, stream);
}
