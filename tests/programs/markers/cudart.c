/* Stands in for the CUDA runtime. */
#include <stdio.h>

int cudaProfilerStart(void) { return puts("CUDA starts") < 0; }
int cudaProfilerStop(void) { return puts("CUDA stops") < 0; }
