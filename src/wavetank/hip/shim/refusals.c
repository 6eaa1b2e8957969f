// Calls that have no meaning without a driver, and those that are newer than we are.
#include "shim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "notes.h"

// loader/audit.c binds to this each function that a program imports and we lack. It finds it as the ELF entry point.
int refuse(const char *name, int status, int is_first) {
  if (status != hipErrorNotSupported) return status; // another library's, whose callers expect some to be refused
  if (is_first) dprintf(STDERR_FILENO, "wavetank: %s is not supported\n", name);
  if (is_first && strstr(name, "Launch") && !strstr(name, "HostFunc"))
    leave_note(getenv(FOLDER_VARIABLE), NOTE_REFUSED, getpid(), name);
  return finish(status);
}

// Frameworks link with AMD's profilers whether or not they profile. The calls that return a status are refused.
#define NO_PROFILER "there is no profiler under wavetank; use wavetank exec --profile"
EXPORTED const char *rocprofiler_get_status_string(void) { return NO_PROFILER; }
EXPORTED const char *rocprofiler_get_status_name(void) { return "ROCPROFILER_STATUS_ERROR"; }
EXPORTED const char *roctracer_error_string(void) { return NO_PROFILER; }
EXPORTED const char *roctracer_op_string(void) { return NULL; }
EXPORTED void *roctracer_default_pool(void) { return NULL; }
