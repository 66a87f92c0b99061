/* libnvToolsExt with no CUDA: NVTX's core functions, each handed to libmpinvtx.so.
 *
 * Those that do something take at most two words and give at most one, so one signature serves them all. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

#include "../mpinvtx.h"

typedef uintptr_t call(uintptr_t, uintptr_t);

/* By NVTX's numbers for a module and a function. Null where the library has nothing to do. */
call *mpinvtx_nvtx_function(uint32_t module, uint32_t id);

#define FORWARD_OR(name, module, id, with_no_tool)                         \
  uintptr_t nvtx##name(uintptr_t first, uintptr_t second) {                \
    call *function = mpinvtx_idle ? 0 : mpinvtx_nvtx_function(module, id); \
    return function ? function(first, second) : (with_no_tool);            \
  }
#define FORWARD(name, module, id) FORWARD_OR(name, module, id, 0)
/* -2 is NVTX's answer where nothing counts the depth. */
#define FORWARD_NESTED(name, module, id) FORWARD_OR(name, module, id, (uintptr_t)-2)

FORWARD(MarkEx, 1, 1)
FORWARD(MarkA, 1, 2)
FORWARD(MarkW, 1, 3)
FORWARD(RangeStartEx, 1, 4)
FORWARD(RangeStartA, 1, 5)
FORWARD(RangeStartW, 1, 6)
FORWARD(RangeEnd, 1, 7)
FORWARD_NESTED(RangePushEx, 1, 8)
FORWARD_NESTED(RangePushA, 1, 9)
FORWARD_NESTED(RangePushW, 1, 10)
FORWARD_NESTED(RangePop, 1, 11)
FORWARD(NameCategoryA, 1, 12)
FORWARD(NameCategoryW, 1, 13)
FORWARD(NameOsThreadA, 1, 14)
FORWARD(NameOsThreadW, 1, 15)
FORWARD(DomainMarkEx, 5, 1)
FORWARD(DomainRangeStartEx, 5, 2)
FORWARD(DomainRangeEnd, 5, 3)
FORWARD_NESTED(DomainRangePushEx, 5, 4)
FORWARD_NESTED(DomainRangePop, 5, 5)
FORWARD(DomainResourceCreate, 5, 6)
FORWARD(DomainResourceDestroy, 5, 7)
FORWARD(DomainNameCategoryA, 5, 8)
FORWARD(DomainNameCategoryW, 5, 9)
FORWARD(DomainRegisterStringA, 5, 10)
FORWARD(DomainRegisterStringW, 5, 11)
FORWARD(DomainCreateA, 5, 12)
FORWARD(DomainCreateW, 5, 13)
FORWARD(DomainDestroy, 5, 14)
FORWARD(Initialize, 5, 15)

/* The rest of NVIDIA's library, so that a program which was linked with it finds every function. */
#define IGNORE(name) \
  uintptr_t nvtx##name(void) { return 0; }
#define IGNORE_NAME(object) IGNORE(Name##object##A) IGNORE(Name##object##W)

IGNORE(DomainSyncUserCreate)
IGNORE(DomainSyncUserDestroy)
IGNORE(DomainSyncUserAcquireStart)
IGNORE(DomainSyncUserAcquireFailed)
IGNORE(DomainSyncUserAcquireSuccess)
IGNORE(DomainSyncUserReleasing)
IGNORE_NAME(CuDevice)
IGNORE_NAME(CuContext)
IGNORE_NAME(CuStream)
IGNORE_NAME(CuEvent)
IGNORE_NAME(CudaDevice)
IGNORE_NAME(CudaStream)
IGNORE_NAME(CudaEvent)
IGNORE_NAME(ClDevice)
IGNORE_NAME(ClContext)
IGNORE_NAME(ClCommandQueue)
IGNORE_NAME(ClMemObject)
IGNORE_NAME(ClSampler)
IGNORE_NAME(ClProgram)
IGNORE_NAME(ClEvent)

/* ABINIT binds these two beside NVTX's. Where there is a CUDA runtime, they remain its own. */
static int cuda_or(const char *name, void ours(void)) {
  int (*theirs)(void) = (int (*)(void))dlsym(RTLD_NEXT, name);
  if (theirs) return theirs();
  ours();
  return 0;
}

int cudaProfilerStart(void) { return cuda_or("cudaProfilerStart", mpinvtx_resume); }
int cudaProfilerStop(void) { return cuda_or("cudaProfilerStop", mpinvtx_pause); }
