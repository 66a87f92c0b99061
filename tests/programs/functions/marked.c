/* Markers around and inside traced functions, and one that outlives the function that pushes it. */
#include <mpinvtx.h>

static volatile int steps;

__attribute__((noipa)) void work(void)
{
    mpinvtx_push("inside");
    mpinvtx_pop();
    steps++;
}

__attribute__((noipa)) void begin_phase(void)
{
    mpinvtx_push("phase");
    steps++;
}

int main(void)
{
    begin_phase();
    work();
    mpinvtx_pop();
}
