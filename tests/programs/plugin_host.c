/* Opens each plugin in a local scope and runs it. All but the first are closed again.
   Plugins are named without a folder, so they are found only through this program's own run path. */
#include <dlfcn.h>
#include <stdio.h>

static int call(void *plugin, const char *name) { return ((int (*)(void))dlsym(plugin, name))(); }

int main(int argc, char **argv) {
  void *first = NULL;
  for (int i = 1; i < argc; i++) {
    void *plugin = dlopen(argv[i], RTLD_LAZY | RTLD_LOCAL);
    if (!plugin) return puts(dlerror());
    printf("%s: %d\n", argv[i], call(plugin, "work"));
    if (first) dlclose(plugin);
    if (!first) first = plugin;
  }
  return call(first, "stop");
}
