/* Opens the solver, twice, from a folder that only its own run path names. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noipa)) void *open_solver(void) { return dlopen("libsolver.so", RTLD_NOW); }

int main(void)
{
    for (int i = 0; i < 2; i++) {
        void *library = open_solver();
        if (!library) return puts(dlerror());
        ((void (*)(int))dlsym(library, "solve"))(3);
        dlclose(library);
    }
}
