/* Stands in for the collectors of VTune and rocprofv3. It keeps nothing, so that the time is the sink's own. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static _Atomic int got_an_event;

static int note_event(void) {
  if (!got_an_event) got_an_event = 1;
  return 0;
}

__attribute__((destructor)) static void leave_evidence(void) {
  FILE *file = got_an_event ? fopen("collected", "w") : NULL;
  if (file) fputs("yes\n", file), fclose(file);
}

static void *new_handle(void) {
  static long enabled[8] = {1};
  return enabled;
}

static void ignore(void) {}

/* The start of ITT's `__itt_global`, whose layout all collectors rely on. */
struct Client {
  long header[7];
  pthread_mutex_t mutex;
  void *library, *error_handler, *paths;
  struct Function {
    const char *name;
    void **pointer, *first, *fallback;
    int group;
  } *functions;
};

void __itt_api_init(struct Client *client, int groups) {
  for (struct Function *function = client->functions; function->name; function++) {
    *function->pointer = function->fallback;
    if (!strcmp(function->name, "__itt_domain_create")) *function->pointer = new_handle;
    if (!strcmp(function->name, "__itt_string_handle_create")) *function->pointer = new_handle;
    if (!strcmp(function->name, "__itt_task_begin")) *function->pointer = note_event;
    if (!strcmp(function->name, "__itt_task_end")) *function->pointer = ignore;
  }
}

int roctxRangePushA(const char *text) { return note_event(); }
int roctxRangePop(void) { return 0; }
void roctxMarkA(const char *text) { note_event(); }
