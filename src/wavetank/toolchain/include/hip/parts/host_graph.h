// The enums and structs of graphs and stream capture.
#pragma once
#include <hip/parts/host_memory.h>

__WT_ENUM(hipStreamCaptureMode,
  hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal, hipStreamCaptureModeRelaxed);
__WT_ENUM(hipStreamCaptureStatus,
  hipStreamCaptureStatusNone, hipStreamCaptureStatusActive, hipStreamCaptureStatusInvalidated);
__WT_ENUM(hipStreamUpdateCaptureDependenciesFlags, hipStreamAddCaptureDependencies, hipStreamSetCaptureDependencies);
__WT_ENUM(hipGraphNodeType,
  hipGraphNodeTypeKernel, hipGraphNodeTypeMemcpy, hipGraphNodeTypeMemset, hipGraphNodeTypeHost, hipGraphNodeTypeGraph,
  hipGraphNodeTypeEmpty, hipGraphNodeTypeWaitEvent, hipGraphNodeTypeEventRecord, hipGraphNodeTypeExtSemaphoreSignal,
  hipGraphNodeTypeExtSemaphoreWait, hipGraphNodeTypeMemAlloc, hipGraphNodeTypeMemFree, hipGraphNodeTypeMemcpyFromSymbol,
  hipGraphNodeTypeMemcpyToSymbol, hipGraphNodeTypeBatchMemOp, hipGraphNodeTypeCount);
__WT_ENUM(hipGraphDependencyType, hipGraphDependencyTypeDefault, hipGraphDependencyTypeProgrammatic);
__WT_ENUM(hipGraphInstantiateFlags,
  hipGraphInstantiateFlagAutoFreeOnLaunch = 1, hipGraphInstantiateFlagUpload, hipGraphInstantiateFlagDeviceLaunch = 4,
  hipGraphInstantiateFlagUseNodePriority = 8);
__WT_ENUM(hipGraphInstantiateResult,
  hipGraphInstantiateSuccess, hipGraphInstantiateError, hipGraphInstantiateInvalidStructure,
  hipGraphInstantiateNodeOperationNotSupported, hipGraphInstantiateMultipleDevicesNotSupported);
__WT_ENUM(hipGraphExecUpdateResult,
  hipGraphExecUpdateSuccess, hipGraphExecUpdateError, hipGraphExecUpdateErrorTopologyChanged,
  hipGraphExecUpdateErrorNodeTypeChanged, hipGraphExecUpdateErrorFunctionChanged,
  hipGraphExecUpdateErrorParametersChanged, hipGraphExecUpdateErrorNotSupported,
  hipGraphExecUpdateErrorUnsupportedFunctionChange);
__WT_ENUM(hipGraphMemAttributeType,
  hipGraphMemAttrUsedMemCurrent, hipGraphMemAttrUsedMemHigh, hipGraphMemAttrReservedMemCurrent,
  hipGraphMemAttrReservedMemHigh);
__WT_ENUM(hipGraphDebugDotFlags,
  hipGraphDebugDotFlagsVerbose = 1, hipGraphDebugDotFlagsKernelNodeParams = 4,
  hipGraphDebugDotFlagsMemcpyNodeParams = 8, hipGraphDebugDotFlagsMemsetNodeParams = 16,
  hipGraphDebugDotFlagsHostNodeParams = 32, hipGraphDebugDotFlagsEventNodeParams = 64,
  hipGraphDebugDotFlagsExtSemasSignalNodeParams = 128, hipGraphDebugDotFlagsExtSemasWaitNodeParams = 256,
  hipGraphDebugDotFlagsKernelNodeAttributes = 512, hipGraphDebugDotFlagsHandles = 1024);
__WT_ENUM(hipUserObjectFlags, hipUserObjectNoDestructorSync = 1);
__WT_ENUM(hipUserObjectRetainFlags, hipGraphUserObjectMove = 1);

__WT_STRUCT(hipGraphEdgeData) { unsigned char from_port, reserved[5], to_port, type; };
__WT_STRUCT(hipGraphInstantiateParams) {
  hipGraphNode_t errNode_out;
  unsigned long long flags;
  hipGraphInstantiateResult result_out;
  hipStream_t uploadStream;
};

__WT_STRUCT(hipKernelNodeParams) {
  dim3 blockDim;
  void **extra, *func;
  dim3 gridDim;
  void **kernelParams;
  unsigned sharedMemBytes;
};
__WT_STRUCT(hipMemsetParams) { void *dst; unsigned elementSize; size_t height, pitch; unsigned value; size_t width; };
__WT_STRUCT(hipMemcpyNodeParams) { int flags, reserved[3]; hipMemcpy3DParms copyParams; };
__WT_STRUCT(hipHostNodeParams) { hipHostFn_t fn; void *userData; };
__WT_STRUCT(hipChildGraphNodeParams) { hipGraph_t graph; };
__WT_STRUCT(hipEventWaitNodeParams) { hipEvent_t event; };
__WT_STRUCT(hipEventRecordNodeParams) { hipEvent_t event; };
__WT_STRUCT(hipMemFreeNodeParams) { void *dptr; };
__WT_STRUCT(hipMemAllocNodeParams) {
  hipMemPoolProps poolProps;
  const hipMemAccessDesc *accessDescs;
  size_t accessDescCount, bytesize;
  void *dptr;
};
__WT_STRUCT(hipBatchMemOpNodeParams) {
  hipCtx_t ctx;
  unsigned count;
  hipStreamBatchMemOpParams *paramArray;
  unsigned flags;
};
__WT_STRUCT(hipGraphNodeParams) {
  hipGraphNodeType type;
  int reserved0[3];
  union {
    long long reserved1[29];
    hipKernelNodeParams kernel;
    hipMemcpyNodeParams memcpy;
    hipMemsetParams memset;
    hipHostNodeParams host;
    hipChildGraphNodeParams graph;
    hipEventWaitNodeParams eventWait;
    hipEventRecordNodeParams eventRecord;
    hipMemAllocNodeParams alloc;
    hipMemFreeNodeParams free;
  };
  long long reserved2;
};
