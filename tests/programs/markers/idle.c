#include <mpinvtx.h>
#include <stdio.h>

int main(void) { printf("%d\n", mpinvtx_idle); }
