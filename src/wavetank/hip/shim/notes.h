// Tells wavetank exec of something that it cannot see for itself; escapes.py reads these. A note is a symbolic link,
// so it takes no descriptor. Returns whether it is the first of its kind with this number.
#pragma once
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol.h"

static int leave_note(const char *folder, const char *kind, unsigned long number, const char *text) {
  if (!folder) return 0;
  char path[strlen(folder) + 64];
  snprintf(path, sizeof path, "%s/" NOTES "/%lu.%s", folder, number, kind);
  int error = errno, is_first = !syscall(SYS_symlinkat, *text ? text : "?", /* AT_FDCWD */ -100, path);
  errno = error;
  return is_first;
}
