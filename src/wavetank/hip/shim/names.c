// The entry points that return a kernel's name, in place of a status.
#include "shim.h"

static const char *name_of(const void *kernel) {
  const char *name = NULL;
  if (kernel) CALL(ENTRY_hipKernelGetName, (word)&name, (word)kernel);
  return name;
}

EXPORTED const char *hipKernelNameRef(const void *function) { return name_of(function); }
EXPORTED const char *hipKernelNameRefByPtr(const void *symbol, word stream) { return name_of(symbol); }
