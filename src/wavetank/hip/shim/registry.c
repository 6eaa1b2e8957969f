// What the compiler's start-up code calls. A library registers thousands of kernels, so each is only noted here.
#include "shim.h"

#include <stdio.h>
#include <unistd.h>

// The compiler's wrapper around a fat binary serves as its handle.
struct wrapper {
  uint32_t magic, version;
  const void *binary;
};

// What stands for a translation unit's code. With kpack archives, all of a library's wrappers point to one marker, and
// only the index that follows in each tells them apart.
static const void *code_of(const struct wrapper *wrapper) {
  enum { KPACK_MAGIC = 0x4B504948 };
  return wrapper->magic == KPACK_MAGIC ? wrapper : wrapper->binary;
}

static void note(const struct wrapper *wrapper, const void *host, const char *name) {
  word number = __atomic_fetch_add(&wavetank_process.registered, 1, __ATOMIC_RELAXED);
  if (number >= MOST_REGISTRATIONS) {
    dprintf(STDERR_FILENO, "wavetank: a program may register %lu kernels and variables\n", MOST_REGISTRATIONS);
    _exit(1);
  }
  wavetank_process.registry[number] = (struct registration){host, code_of(wrapper), name};
}

EXPORTED const void *__hipRegisterFatBinary(const struct wrapper *wrapper) {
  announce();
  return wrapper;
}

EXPORTED void __hipRegisterFunction(const struct wrapper *wrapper, const void *host, const char *name) {
  note(wrapper, host, name);
}

EXPORTED void __hipRegisterVar(const struct wrapper *wrapper, const void *host, const char *name) {
  note(wrapper, host, name);
}

// The host may use a managed variable before its first HIP call, so this one cannot wait.
EXPORTED void __hipRegisterManagedVar(const struct wrapper *wrapper, void **pointer, const void *initial,
                                      const char *name, word size) {
  CALL(ENTRY_register_managed, (word)code_of(wrapper), (word)pointer, (word)initial, (word)name, size);
}

// Not if the program is exiting from a callback or from a signal handler.
static int can_wait(void) { return is_connected() && !wavetank_thread.is_engaged; }

EXPORTED void __hipUnregisterFatBinary(const struct wrapper *wrapper) {
  if (can_wait()) CALL(ENTRY_unregister_binary, (word)code_of(wrapper));
  for (word number = 0; number < wavetank_process.registered; number++)
    if (wavetank_process.registry[number].binary == code_of(wrapper)) wavetank_process.registry[number].host = NULL;
}

// The compiler would fold a plain increment into the variable's first value, and so write its 24 MB into the file.
__attribute__((constructor)) static void count_copy(void) { ++*(volatile int *)&wavetank_process.copies; }

// Work that is still queued when the program ends gets to finish, to print, and to report its faults. The last copy
// is finalised after every library that uses HIP, so those have freed what they are going to.
__attribute__((destructor)) static void drain(void) {
  if (!--wavetank_process.copies && can_wait()) CALL(ENTRY_end_program);
}
