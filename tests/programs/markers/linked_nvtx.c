/* Calls a libnvToolsExt through NVIDIA's declarations. */
#include <nvtx3/nvToolsExt.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  nvtxInitialize(NULL);
  nvtxNameCategoryA(1, "ignored");
  nvtxNameOsThreadA(syscall(SYS_gettid), "main");
  nvtxMarkW(L"wide \u03a8");
  nvtxRangeEnd(nvtxRangeStartA("started"));

  nvtxDomainHandle_t solver = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(solver, "sweep");
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  event.payload.iValue = -3;

  /* Each domain has a stack of its own, so the sweep ends first. */
  nvtxDomainRangePushEx(solver, &event);
  nvtxRangePushA("plain");
  nvtxDomainRangePop(solver);
  nvtxMarkA("between");
  nvtxRangePop();
  nvtxDomainDestroy(solver);
}
