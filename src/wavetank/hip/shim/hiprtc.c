// HIP 6's library holds hipRTC too. These pass its calls to AMD's libhiprtc, which then asks us about the device.
#include "shim.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RTC_INTERNAL_ERROR = 11, SEARCH_PATH = 4, SEARCH_PATH_SIZE = 5, LINK_MAP = 2 };

// These are glibc's.
__attribute__((weak)) int dladdr1(const void *address, Dl_info *symbol, void **extra, int request);
struct search_path {
  size_t size;
  unsigned count;
  struct {
    const char *folder;
    unsigned flags;
  } places[];
};

static void *open_in(const char *folder, const char *below) {
  static const char *const names[] = {"libhiprtc.so.6", "libhiprtc.so.7", "libhiprtc.so"};
  void *library = NULL;
  for (size_t each = 0; folder && !library && each < sizeof names / sizeof *names; each++) {
    char path[4096];
    snprintf(path, sizeof path, "%s%s%s", folder, below, names[each]);
    library = dlopen(path, RTLD_LAZY);
  }
  return library;
}

// Wherever the caller would have found HIP itself, as by its RUNPATH.
static void *open_for(const void *caller) {
  Dl_info symbol;
  struct search_path size, *path;
  void *object, *library = NULL;
  if (!dladdr1 || !dladdr1(caller, &symbol, &object, LINK_MAP) || dlinfo(object, SEARCH_PATH_SIZE, &size)) return NULL;
  if (!(path = malloc(size.size))) return NULL;
  *path = size;
  if (!dlinfo(object, SEARCH_PATH, path))
    for (unsigned each = 0; !library && each < path->count; each++) library = open_in(path->places[each].folder, "/");
  free(path);
  return library;
}

static int is_hiprtc(struct dl_phdr_info *object, size_t size, void *path) {
  const char *file = strrchr(object->dlpi_name, '/') ?: "";
  if (strncmp(file, "/libhiprtc", 10) || strstr(file, "builtins")) return 0;
  *(const char **)path = object->dlpi_name;
  return 1;
}

// A program that has loaded a hipRTC of its own binds to these functions too, and must get that one.
static void *find_in_hiprtc(const char *name, const void *caller) {
  static void *library;
  static int has_complained;
  const char *loaded;
  if (!library && dl_iterate_phdr(is_hiprtc, &loaded)) library = dlopen(loaded, RTLD_LAZY);
  if (!library)
    library = open_for(caller) ?: open_in("", "") ?: open_in(getenv("ROCM_PATH"), "/lib/") ?: open_in("/opt/rocm", "/lib/");
  void *function = library ? dlsym(library, name) : NULL;
  if (!function && !has_complained++)
    dprintf(STDERR_FILENO, "wavetank: %s needs AMD's libhiprtc, which was not found: install ROCm's hip-runtime-amd "
                           "(on Debian, libhiprtc6 or libhiprtc7), or set ROCM_PATH to where it is\n", name);
  return function;
}

// None takes more than eight arguments, or any but integers and pointers.
#define PASS_ON(name, failure)                                                                     \
  EXPORTED word name(word a, word b, word c, word d, word e, word f, word g, word h) {             \
    typeof(name) *function = find_in_hiprtc(#name, __builtin_return_address(0));                   \
    return function ? function(a, b, c, d, e, f, g, h) : (word)(failure);                          \
  }
#define PASS_STATUS(name) PASS_ON(name, RTC_INTERNAL_ERROR)
EACH_HIPRTC(PASS_STATUS)
PASS_ON(hiprtcGetErrorString, "libhiprtc was not found")
