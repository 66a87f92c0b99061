/* markers CASE CALLS THREADS: makes that many pushes and pops in all, and prints what a pair took in nanoseconds.
 * MARKERS says whose: mpinvtx, nvtx or none. With -DFORTRAN, our loops are those of markers.f90. */
#include <mpinvtx.h>
#include <nvtx3/nvToolsExt.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void literal(int calls);
void registered(int calls);

#ifndef FORTRAN
void literal(int calls) {
  for (int i = 0; i < calls; i++) {
    mpinvtx_push("halo exchange");
    mpinvtx_pop();
  }
}

void registered(int calls) {
  mpinvtx_name name = mpinvtx_register("halo exchange", MPINVTX_NO_COLOUR);
  for (int i = 0; i < calls; i++) {
    mpinvtx_push_registered(name, MPINVTX_NO_NUMBER);
    mpinvtx_pop();
  }
}
#endif

static void nvtx_literal(int calls) {
  for (int i = 0; i < calls; i++) {
    nvtxRangePushA("halo exchange");
    nvtxRangePop();
  }
}

static void nvtx_registered(int calls) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("benchmark");
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "halo exchange");
  for (int i = 0; i < calls; i++) {
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);
  }
}

static void empty(int calls) {
  for (int i = 0; i < calls; i++) __asm__ volatile("");
}

int main(int argc, char **argv) {
  int threads = atoi(argv[3]), calls = atoi(argv[2]) / threads, is_literal = !strcmp(argv[1], "literal");
  void (*loop)(int) = empty;
  if (!strcmp(getenv("MARKERS"), "mpinvtx")) loop = is_literal ? literal : registered;
  if (!strcmp(getenv("MARKERS"), "nvtx")) loop = is_literal ? nvtx_literal : nvtx_registered;

  double seconds = 0;
#pragma omp parallel num_threads(threads) reduction(+ : seconds)
  {
    /* The first event connects to the tool. */
    loop(1);
#pragma omp barrier
    double start = omp_get_wtime();
    loop(calls);
    seconds = omp_get_wtime() - start;
  }
  printf("ns_per_call %f\n", seconds * 1e9 / calls / threads);
  return argc != 4;
}
