// HIP's host functions, which the shim library of wavetank exec answers.
#pragma once
#include <hip/parts/host_types.h>

#define hipGetDeviceProperties hipGetDevicePropertiesR0600
#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)
#define HIP_SYMBOL(name) name

extern "C" {
const char *hipGetErrorString(hipError_t), *hipGetErrorName(hipError_t);
hipError_t hipGetLastError(), hipPeekAtLastError();

// The device.
hipError_t hipInit(unsigned), hipRuntimeGetVersion(int *), hipDriverGetVersion(int *);
hipError_t hipGetDeviceCount(int *), hipGetDevice(int *), hipSetDevice(int), hipDeviceGet(hipDevice_t *, int);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *, int), hipDeviceGetAttribute(int *, hipDeviceAttribute_t, int);
hipError_t hipDeviceGetName(char *, int, hipDevice_t), hipDeviceTotalMem(size_t *, hipDevice_t);
hipError_t hipDeviceGetLimit(size_t *, hipLimit_t), hipDeviceSetLimit(hipLimit_t, size_t);
hipError_t hipGetDeviceFlags(unsigned *), hipSetDeviceFlags(unsigned), hipDeviceSetCacheConfig(hipFuncCache_t);
hipError_t hipDeviceCanAccessPeer(int *, int, int), hipDeviceEnablePeerAccess(int, unsigned);
hipError_t hipDeviceSynchronize(), hipDeviceReset();

// Memory.
hipError_t hipMalloc(void **, size_t), hipExtMallocWithFlags(void **, size_t, unsigned), hipFree(void *);
hipError_t hipMallocManaged(void **, size_t, unsigned = hipMemAttachGlobal);
hipError_t hipMallocPitch(void **, size_t *, size_t, size_t), hipMalloc3D(hipPitchedPtr *, hipExtent);
hipError_t hipMallocAsync(void **, size_t, hipStream_t), hipFreeAsync(void *, hipStream_t);
hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *, int), hipMemPoolTrimTo(hipMemPool_t, size_t);
hipError_t hipMemPoolGetAttribute(hipMemPool_t, hipMemPoolAttr, void *);
hipError_t hipMemPoolSetAttribute(hipMemPool_t, hipMemPoolAttr, void *);
hipError_t hipHostMalloc(void **, size_t, unsigned = 0), hipHostAlloc(void **, size_t, unsigned = 0);
hipError_t hipMallocHost(void **, size_t), hipHostFree(void *), hipFreeHost(void *);
hipError_t hipHostRegister(void *, size_t, unsigned), hipHostUnregister(void *);
hipError_t hipHostGetDevicePointer(void **, void *, unsigned), hipMemGetInfo(size_t *, size_t *);
hipError_t hipMemPrefetchAsync(const void *, size_t, int, hipStream_t = nullptr);
hipError_t hipMemAdvise(const void *, size_t, hipMemoryAdvise, int);
hipError_t hipMemGetAddressRange(hipDeviceptr_t *, size_t *, hipDeviceptr_t);
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *, const void *);
hipError_t hipGetSymbolAddress(void **, const void *), hipGetSymbolSize(size_t *, const void *);

// Copies and fills. Each has a second form that takes a stream.
#define __WT_DEFINE(name, ...) hipError_t name(__VA_ARGS__), name##Async(__VA_ARGS__, hipStream_t = nullptr);
__WT_DEFINE(hipMemcpy, void *, const void *, size_t, hipMemcpyKind)
__WT_DEFINE(hipMemcpyHtoD, hipDeviceptr_t, const void *, size_t)
__WT_DEFINE(hipMemcpyDtoH, void *, hipDeviceptr_t, size_t)
__WT_DEFINE(hipMemcpyDtoD, hipDeviceptr_t, hipDeviceptr_t, size_t)
__WT_DEFINE(hipMemcpyPeer, void *, int, const void *, int, size_t)
__WT_DEFINE(hipMemcpy2D, void *, size_t, const void *, size_t, size_t, size_t, hipMemcpyKind)
__WT_DEFINE(hipMemcpy3D, const hipMemcpy3DParms *)
__WT_DEFINE(hipMemcpyToSymbol, const void *, const void *, size_t, size_t = 0, hipMemcpyKind = hipMemcpyHostToDevice)
__WT_DEFINE(hipMemcpyFromSymbol, void *, const void *, size_t, size_t = 0, hipMemcpyKind = hipMemcpyDeviceToHost)
__WT_DEFINE(hipMemset, void *, int, size_t)
__WT_DEFINE(hipMemsetD8, hipDeviceptr_t, unsigned char, size_t)
__WT_DEFINE(hipMemsetD16, hipDeviceptr_t, unsigned short, size_t)
__WT_DEFINE(hipMemsetD32, hipDeviceptr_t, int, size_t)
__WT_DEFINE(hipMemset2D, void *, size_t, int, size_t, size_t)
__WT_DEFINE(hipMemset3D, hipPitchedPtr, int, hipExtent)
#undef __WT_DEFINE
hipError_t hipMemcpyWithStream(void *, const void *, size_t, hipMemcpyKind, hipStream_t);

// Streams and events.
hipError_t hipStreamCreate(hipStream_t *), hipStreamCreateWithFlags(hipStream_t *, unsigned);
hipError_t hipStreamCreateWithPriority(hipStream_t *, unsigned, int), hipDeviceGetStreamPriorityRange(int *, int *);
hipError_t hipStreamSynchronize(hipStream_t), hipStreamQuery(hipStream_t), hipStreamDestroy(hipStream_t);
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned = 0);
hipError_t hipStreamWaitValue32(hipStream_t, void *, uint32_t, unsigned, uint32_t = ~0u);
hipError_t hipStreamWriteValue32(hipStream_t, void *, uint32_t, unsigned);
hipError_t hipStreamWaitValue64(hipStream_t, void *, uint64_t, unsigned, uint64_t = ~0ull);
hipError_t hipStreamWriteValue64(hipStream_t, void *, uint64_t, unsigned);
hipError_t hipStreamAddCallback(hipStream_t, hipStreamCallback_t, void *, unsigned);
hipError_t hipLaunchHostFunc(hipStream_t, hipHostFn_t, void *);
hipError_t hipEventCreate(hipEvent_t *), hipEventCreateWithFlags(hipEvent_t *, unsigned), hipEventDestroy(hipEvent_t);
hipError_t hipEventRecord(hipEvent_t, hipStream_t = nullptr), hipEventElapsedTime(float *, hipEvent_t, hipEvent_t);
hipError_t hipEventSynchronize(hipEvent_t), hipEventQuery(hipEvent_t);

// Kernels. The compiler turns <<<...>>> into calls of the first two.
hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = nullptr);
hipError_t hipLaunchKernel(const void *, dim3, dim3, void **, size_t = 0, hipStream_t = nullptr);
hipError_t hipLaunchCooperativeKernel(const void *, dim3, dim3, void **, unsigned, hipStream_t);
hipError_t hipFuncGetAttributes(hipFuncAttributes *, const void *);
hipError_t hipFuncSetAttribute(const void *, hipFuncAttribute, int);
hipError_t hipFuncSetCacheConfig(const void *, hipFuncCache_t);
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *, const void *, int, size_t);
hipError_t hipOccupancyMaxPotentialBlockSize(int *, int *, const void *, size_t, int);
hipError_t hipModuleLoad(hipModule_t *, const char *), hipModuleLoadData(hipModule_t *, const void *);
hipError_t hipModuleGetFunction(hipFunction_t *, hipModule_t, const char *), hipModuleUnload(hipModule_t);
hipError_t hipGetFuncBySymbol(hipFunction_t *, const void *);
hipError_t hipModuleGetGlobal(hipDeviceptr_t *, size_t *, hipModule_t, const char *);
hipError_t hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 hipStream_t, void **, void **);

// Graphs.
hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode), hipStreamEndCapture(hipStream_t, hipGraph_t *);
hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus *);
hipError_t hipGraphCreate(hipGraph_t *, unsigned), hipGraphClone(hipGraph_t *, hipGraph_t), hipGraphDestroy(hipGraph_t);
#define __WT_NEW_NODE hipGraphNode_t *, hipGraph_t, const hipGraphNode_t *, size_t
hipError_t hipGraphAddEmptyNode(__WT_NEW_NODE), hipGraphAddChildGraphNode(__WT_NEW_NODE, hipGraph_t);
hipError_t hipGraphAddKernelNode(__WT_NEW_NODE, const hipKernelNodeParams *);
hipError_t hipGraphAddHostNode(__WT_NEW_NODE, const hipHostNodeParams *);
hipError_t hipGraphAddMemsetNode(__WT_NEW_NODE, const hipMemsetParams *);
hipError_t hipGraphAddMemcpyNode(__WT_NEW_NODE, const hipMemcpy3DParms *);
hipError_t hipGraphAddMemcpyNode1D(__WT_NEW_NODE, void *, const void *, size_t, hipMemcpyKind);
#undef __WT_NEW_NODE
hipError_t hipGraphAddDependencies(hipGraph_t, const hipGraphNode_t *, const hipGraphNode_t *, size_t);
hipError_t hipGraphGetNodes(hipGraph_t, hipGraphNode_t *, size_t *);
hipError_t hipGraphGetEdges(hipGraph_t, hipGraphNode_t *, hipGraphNode_t *, size_t *);
hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t, const hipKernelNodeParams *);
hipError_t hipGraphInstantiate(hipGraphExec_t *, hipGraph_t, hipGraphNode_t *, char *, size_t);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *, hipGraph_t, unsigned long long);
hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t, hipGraphNode_t, const hipKernelNodeParams *);
hipError_t hipGraphExecUpdate(hipGraphExec_t, hipGraph_t, hipGraphNode_t *, hipGraphExecUpdateResult *);
hipError_t hipGraphNodeSetEnabled(hipGraphExec_t, hipGraphNode_t, unsigned);
hipError_t hipGraphLaunch(hipGraphExec_t, hipStream_t), hipGraphExecDestroy(hipGraphExec_t);
}

// C++ may pass a pointer of any type, a variable itself, or a kernel itself.
#define __WT_FORWARD __attribute__((always_inline, nodebug)) // so that a finding has the caller's line
template <class T> __WT_FORWARD
hipError_t hipMalloc(T **out, size_t size) { return hipMalloc((void **)out, size); }
template <class T> __WT_FORWARD
hipError_t hipMallocHost(T **out, size_t size) { return hipMallocHost((void **)out, size); }
template <class T> __WT_FORWARD
hipError_t hipHostMalloc(T **out, size_t size, unsigned flags = 0) {
  return hipHostMalloc((void **)out, size, flags);
}
template <class T> __WT_FORWARD
hipError_t hipHostAlloc(T **out, size_t size, unsigned flags = 0) {
  return hipHostAlloc((void **)out, size, flags);
}
template <class T> __WT_FORWARD
hipError_t hipMallocManaged(T **out, size_t size, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void **)out, size, flags);
}
template <class T> __WT_FORWARD
hipError_t hipMallocAsync(T **out, size_t size, hipStream_t stream) {
  return hipMallocAsync((void **)out, size, stream);
}
template <class T> __WT_FORWARD
hipError_t hipMallocPitch(T **out, size_t *pitch, size_t width, size_t height) {
  return hipMallocPitch((void **)out, pitch, width, height);
}

template <class T> hipError_t hipGetSymbolAddress(void **out, const T &symbol) {
  return hipGetSymbolAddress(out, (const void *)&symbol);
}
template <class T> hipError_t hipGetSymbolSize(size_t *out, const T &symbol) {
  return hipGetSymbolSize(out, (const void *)&symbol);
}
template <class T> __WT_FORWARD
hipError_t hipMemcpyToSymbol(const T &symbol, const void *from, size_t size, size_t offset = 0,
                             hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol((const void *)&symbol, from, size, offset, kind);
}
template <class T> __WT_FORWARD
hipError_t hipMemcpyToSymbolAsync(const T &symbol, const void *from, size_t size, size_t offset, hipMemcpyKind kind,
                                  hipStream_t stream = nullptr) {
  return hipMemcpyToSymbolAsync((const void *)&symbol, from, size, offset, kind, stream);
}
template <class T> __WT_FORWARD
hipError_t hipMemcpyFromSymbol(void *to, const T &symbol, size_t size, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, (const void *)&symbol, size, offset, kind);
}
template <class T> __WT_FORWARD
hipError_t hipMemcpyFromSymbolAsync(void *to, const T &symbol, size_t size, size_t offset, hipMemcpyKind kind,
                                    hipStream_t stream = nullptr) {
  return hipMemcpyFromSymbolAsync(to, (const void *)&symbol, size, offset, kind, stream);
}

template <class Kernel>
hipError_t hipLaunchCooperativeKernel(Kernel kernel, dim3 grid, dim3 block, void **arguments, unsigned lds,
                                      hipStream_t stream) {
  return hipLaunchCooperativeKernel((const void *)kernel, grid, block, arguments, lds, stream);
}
template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *out, Kernel kernel, int block, size_t lds) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(out, (const void *)kernel, block, lds);
}
template <class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSize(int *grid, int *block, Kernel kernel, size_t lds = 0, int limit = 0) {
  return hipOccupancyMaxPotentialBlockSize(grid, block, (const void *)kernel, lds, limit);
}
