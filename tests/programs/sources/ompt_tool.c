/* Another tool for OpenMP, which counts the regions. */
#include <stdio.h>

static int regions;

static void parallel_begin(void) { __atomic_add_fetch(&regions, 1, __ATOMIC_RELAXED); }

static int initialize(void *(*lookup)(const char *)) {
    ((int (*)(int, void (*)(void)))lookup("ompt_set_callback"))(3, parallel_begin);
    return 1;
}

static void finalize(void) { fprintf(stderr, "the tool saw %d regions\n", regions); }

void *ompt_start_tool(void) {
    static void *tool[3] = {initialize, finalize};
    return tool;
}
