/* A library, for phases.c to link or to open. */
#include <math.h>

volatile double solver_residual;

__attribute__((noipa)) static void smooth(int level) { solver_residual = exp(solver_residual - level); }

void solve(int levels)
{
    while (levels--) smooth(levels);
}

/* Too short to patch. */
__attribute__((noipa)) int version(void) { return 0; }
