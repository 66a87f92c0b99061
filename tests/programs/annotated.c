/* A program with NVIDIA's NVTX headers, which knows nothing of mpinvtx. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

int main(void) {
  nvtxRangeId_t whole = nvtxRangeStartA("whole run");
  MPI_Init(NULL, NULL);
  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t solve = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  solve.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  solve.message.registered = nvtxDomainRegisterStringA(domain, "solve");
  for (int step = 0; step < 10; step++) {
    nvtxRangePushA("step");
    nvtxDomainRangePushEx(domain, &solve);
    MPI_Barrier(MPI_COMM_WORLD);
    nvtxDomainRangePop(domain);
    nvtxRangePop();
  }
  nvtxMarkA("converged");
  nvtxRangeEnd(whole);
  MPI_Finalize();
  return system("echo a child sees ${NVTX_INJECTION64_PATH:-no tool}");
}
