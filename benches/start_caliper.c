/* Caliper starts at a program's first annotation. Preloaded, this starts it in a program that has none. */
void cali_init(void);

__attribute__((constructor)) static void start_caliper(void) { cali_init(); }
