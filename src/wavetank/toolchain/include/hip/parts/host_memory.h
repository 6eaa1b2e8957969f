// The enums and structs of allocations, pools, virtual memory and copies.
#pragma once
#include <hip/parts/host_handles.h>

__WT_ENUM(hipMemoryType,
  hipMemoryTypeUnregistered, hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeManaged, hipMemoryTypeArray = 10,
  hipMemoryTypeUnified);
__WT_ENUM(hipMemoryAdvise,
  hipMemAdviseSetReadMostly = 1, hipMemAdviseUnsetReadMostly, hipMemAdviseSetPreferredLocation,
  hipMemAdviseUnsetPreferredLocation, hipMemAdviseSetAccessedBy, hipMemAdviseUnsetAccessedBy,
  hipMemAdviseSetCoarseGrain = 100, hipMemAdviseUnsetCoarseGrain);
__WT_ENUM(hipMemRangeAttribute,
  hipMemRangeAttributeReadMostly = 1, hipMemRangeAttributePreferredLocation, hipMemRangeAttributeAccessedBy,
  hipMemRangeAttributeLastPrefetchLocation, hipMemRangeAttributeCoherencyMode = 100);
__WT_ENUM(hipMemRangeCoherencyMode,
  hipMemRangeCoherencyModeFineGrain, hipMemRangeCoherencyModeCoarseGrain, hipMemRangeCoherencyModeIndeterminate);
__WT_ENUM(hipMemRangeHandleType, hipMemRangeHandleTypeDmaBufFd = 1);
__WT_ENUM(hipPointer_attribute,
  HIP_POINTER_ATTRIBUTE_CONTEXT = 1, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, HIP_POINTER_ATTRIBUTE_DEVICE_POINTER,
  HIP_POINTER_ATTRIBUTE_HOST_POINTER, HIP_POINTER_ATTRIBUTE_P2P_TOKENS, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS,
  HIP_POINTER_ATTRIBUTE_BUFFER_ID, HIP_POINTER_ATTRIBUTE_IS_MANAGED, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
  HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR,
  HIP_POINTER_ATTRIBUTE_RANGE_SIZE, HIP_POINTER_ATTRIBUTE_MAPPED, HIP_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES,
  HIP_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS,
  HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);
__WT_STRUCT(hipPointerAttribute_t) {
  hipMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
  int isManaged;
  unsigned allocationFlags;
};
__WT_STRUCT(hipIpcMemHandle_t) { char reserved[64]; };
__WT_STRUCT(hipIpcEventHandle_t) { char reserved[64]; };

// Pools and virtual memory.
__WT_ENUM(hipMemPoolAttr,
  hipMemPoolReuseFollowEventDependencies = 1, hipMemPoolReuseAllowOpportunistic,
  hipMemPoolReuseAllowInternalDependencies, hipMemPoolAttrReleaseThreshold, hipMemPoolAttrReservedMemCurrent,
  hipMemPoolAttrReservedMemHigh, hipMemPoolAttrUsedMemCurrent, hipMemPoolAttrUsedMemHigh);
__WT_ENUM(hipMemAccessFlags, hipMemAccessFlagsProtNone, hipMemAccessFlagsProtRead, hipMemAccessFlagsProtReadWrite = 3);
__WT_ENUM(hipMemLocationType,
  hipMemLocationTypeInvalid, hipMemLocationTypeDevice, hipMemLocationTypeHost, hipMemLocationTypeHostNuma,
  hipMemLocationTypeHostNumaCurrent);
__WT_ENUM(hipMemAllocationType,
  hipMemAllocationTypeInvalid, hipMemAllocationTypePinned, hipMemAllocationTypeUncached = 0x40000000);
__WT_ENUM(hipMemAllocationHandleType,
  hipMemHandleTypeNone, hipMemHandleTypePosixFileDescriptor, hipMemHandleTypeWin32, hipMemHandleTypeWin32Kmt = 4);
__WT_ENUM(hipMemAllocationGranularity_flags,
  hipMemAllocationGranularityMinimum, hipMemAllocationGranularityRecommended);
__WT_STRUCT(hipMemLocation) { hipMemLocationType type; int id; };
__WT_STRUCT(hipMemAccessDesc) { hipMemLocation location; hipMemAccessFlags flags; };
__WT_STRUCT(hipMemPoolPtrExportData) { unsigned char reserved[64]; };
__WT_STRUCT(hipMemPoolProps) {
  hipMemAllocationType allocType;
  hipMemAllocationHandleType handleTypes;
  hipMemLocation location;
  void *win32SecurityAttributes;
  size_t maxSize;
  unsigned char reserved[56];
};
__WT_STRUCT(hipMemAllocationProp) {
  hipMemAllocationType type;
  union { hipMemAllocationHandleType requestedHandleType, requestedHandleTypes; };
  hipMemLocation location;
  void *win32HandleMetaData;
  struct { unsigned char compressionType, gpuDirectRDMACapable; unsigned short usage; } allocFlags;
};

// Copies.
__WT_ENUM(hipMemcpyKind,
  hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice, hipMemcpyDefault,
  hipMemcpyDeviceToDeviceNoCU = 1024);
__WT_ENUM(hipMemcpyFlags, hipMemcpyFlagDefault, hipMemcpyFlagPreferOverlapWithCompute);
__WT_ENUM(hipMemcpySrcAccessOrder,
  hipMemcpySrcAccessOrderInvalid, hipMemcpySrcAccessOrderStream, hipMemcpySrcAccessOrderDuringApiCall,
  hipMemcpySrcAccessOrderAny);
__WT_ENUM(hipMemcpy3DOperandType, hipMemcpyOperandTypePointer = 1, hipMemcpyOperandTypeArray);
__WT_ENUM(hipChannelFormatKind,
  hipChannelFormatKindSigned, hipChannelFormatKindUnsigned, hipChannelFormatKindFloat, hipChannelFormatKindNone);
__WT_STRUCT(hipChannelFormatDesc) { int x, y, z, w; hipChannelFormatKind f; };
__WT_STRUCT(hipExtent) { size_t width, height, depth; };
__WT_STRUCT(hipPos) { size_t x, y, z; };
__WT_STRUCT(hipOffset3D) { size_t x, y, z; };
__WT_STRUCT(hipPitchedPtr) { void *ptr; size_t pitch, xsize, ysize; };
#define __WT_MAKE(T, parameters, ...) static inline T make_##T parameters { T made = {__VA_ARGS__}; return made; }
__WT_MAKE(hipExtent, (size_t width, size_t height, size_t depth), width, height, depth)
__WT_MAKE(hipPos, (size_t x, size_t y, size_t z), x, y, z)
__WT_MAKE(hipPitchedPtr, (void *at, size_t pitch, size_t x, size_t y), at, pitch, x, y)
#undef __WT_MAKE

__WT_STRUCT(hipMemcpy3DParms) {
  hipArray_t srcArray; hipPos srcPos; hipPitchedPtr srcPtr;
  hipArray_t dstArray; hipPos dstPos; hipPitchedPtr dstPtr;
  hipExtent extent;
  hipMemcpyKind kind;
};
__WT_STRUCT(hipMemcpy3DPeerParms) {
  hipArray_t srcArray; hipPos srcPos; hipPitchedPtr srcPtr; int srcDevice;
  hipArray_t dstArray; hipPos dstPos; hipPitchedPtr dstPtr; int dstDevice;
  hipExtent extent;
};
__WT_STRUCT(hip_Memcpy2D) {
  size_t srcXInBytes, srcY; hipMemoryType srcMemoryType;
  const void *srcHost; hipDeviceptr_t srcDevice; hipArray_t srcArray; size_t srcPitch;
  size_t dstXInBytes, dstY; hipMemoryType dstMemoryType;
  void *dstHost; hipDeviceptr_t dstDevice; hipArray_t dstArray; size_t dstPitch;
  size_t WidthInBytes, Height;
};
__WT_STRUCT(HIP_MEMCPY3D) {
  size_t srcXInBytes, srcY, srcZ, srcLOD; hipMemoryType srcMemoryType;
  const void *srcHost; hipDeviceptr_t srcDevice; hipArray_t srcArray; size_t srcPitch, srcHeight;
  size_t dstXInBytes, dstY, dstZ, dstLOD; hipMemoryType dstMemoryType;
  void *dstHost; hipDeviceptr_t dstDevice; hipArray_t dstArray; size_t dstPitch, dstHeight;
  size_t WidthInBytes, Height, Depth;
};
__WT_STRUCT(hipMemcpyAttributes) {
  hipMemcpySrcAccessOrder srcAccessOrder;
  hipMemLocation srcLocHint, dstLocHint;
  unsigned flags;
};
__WT_STRUCT(hipMemcpy3DOperand) {
  hipMemcpy3DOperandType type;
  union {
    struct { void *ptr; size_t rowLength, layerHeight; hipMemLocation locHint; } ptr;
    struct { hipArray_t array; hipOffset3D offset; } array;
  } op;
};
__WT_STRUCT(hipMemcpy3DBatchOp) {
  hipMemcpy3DOperand src, dst;
  hipExtent extent;
  hipMemcpySrcAccessOrder srcAccessOrder;
  unsigned flags;
};

// Waits and writes that a stream does.
__WT_ENUM(hipStreamBatchMemOpType,
  hipStreamMemOpWaitValue32 = 1, hipStreamMemOpWriteValue32, hipStreamMemOpWaitValue64 = 4, hipStreamMemOpWriteValue64,
  hipStreamMemOpBarrier, hipStreamMemOpFlushRemoteWrites = 3);
__WT_UNION(hipStreamBatchMemOpParams) {
  hipStreamBatchMemOpType operation;
  struct {
    hipStreamBatchMemOpType operation;
    hipDeviceptr_t address;
    union { uint32_t value; uint64_t value64; };
    unsigned flags;
    hipDeviceptr_t alias;
  } waitValue, writeValue;
  struct { hipStreamBatchMemOpType operation; unsigned flags; } flushRemoteWrites, memoryBarrier;
  uint64_t pad[6];
};
