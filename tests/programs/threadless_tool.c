/* An NVTX tool that takes nothing and, unlike nsys, starts no thread. */
int InitializeInjectionNvtx2(void *tables) { return tables != 0; }
