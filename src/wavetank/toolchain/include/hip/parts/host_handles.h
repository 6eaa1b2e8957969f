// The handles of HIP's host functions, and what the other host_ files share. All but host_overloads.h are also C.
#pragma once
#include <hip/parts/dim3.h>
#include <hip/parts/host_errors.h>
#include <stddef.h>
#include <stdint.h>

#define __WT_ENUM(name, ...) typedef enum name { __VA_ARGS__ } name
#define __WT_STRUCT(name) typedef struct name name; struct name
#define __WT_UNION(name) typedef union name name; union name

// The tags are HIP's, since they are part of the mangled name of any function that takes a handle.
typedef int hipDevice_t;
typedef void *hipDeviceptr_t;
typedef struct ihipCtx_t *hipCtx_t;
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
typedef struct ihipLinkState_t *hipLinkState_t;
typedef struct ihipLibrary_t *hipLibrary_t;
typedef struct ihipKernel_t *hipKernel_t;
typedef struct ihipMemPoolHandle_t *hipMemPool_t;
typedef struct ihipMemGenericAllocationHandle *hipMemGenericAllocationHandle_t;
typedef struct hipArray *hipArray_t;
typedef struct ihipGraph *hipGraph_t;
typedef struct hipGraphNode *hipGraphNode_t;
typedef struct hipGraphExec *hipGraphExec_t;
typedef struct hipUserObject *hipUserObject_t;
typedef void (*hipHostFn_t)(void *);
typedef void (*hipStreamCallback_t)(hipStream_t, hipError_t, void *);
