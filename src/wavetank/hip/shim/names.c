// Entry points that another one answers, in a different form.
#include "shim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const char *name_of(const void *kernel) {
  const char *name = NULL;
  if (kernel) CALL(ENTRY_hipKernelGetName, (word)&name, (word)kernel);
  return name;
}

EXPORTED const char *hipKernelNameRef(const void *function) { return name_of(function); }
EXPORTED const char *hipKernelNameRefByPtr(const void *symbol, word stream) { return name_of(symbol); }

#define PER_THREAD_STREAM 2

// hipGetProcAddress picks the form of a function that goes with a version of HIP.
EXPORTED int hipGetDriverEntryPoint(const char *name, void **out, word flags, int *is_missing) {
  char variant[128];
  if (!name || flags > PER_THREAD_STREAM) return finish(hipErrorInvalidValue);
  snprintf(variant, sizeof variant, "%s_spt", name);
  if (flags == PER_THREAD_STREAM && out && !strncmp(name, "hip", 3) && (*out = dlsym(RTLD_DEFAULT, variant))) {
    if (is_missing) *is_missing = 0;
    return finish(0);
  }
  return hipGetProcAddress(name, out, 700, 0, is_missing);
}

EXPORTED int hipGetDriverEntryPoint_spt(const char *name, void **out, word flags, int *is_missing) {
  return hipGetDriverEntryPoint(name, out, flags ?: PER_THREAD_STREAM, is_missing);
}
