// A library that goes before libc in each of the program's processes. It shows the driver's files, from the folder
// that topology.py fills, and notes the programs that would go round HIP to the driver itself.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <linux/stat.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "notes.h"

#define DRIVER "/dev/kfd"
typedef long word; // any argument or result that goes in an integer register, a variadic one too
enum { PATH = 4096, HERE = -100, READ_QUIETLY = 02004400 /* O_CLOEXEC | O_NONBLOCK | O_NOCTTY */, EXECUTE = 1 };

// libc's functions, by what they do with a path and by where it comes among their arguments.
#define OPENS_FIRST(X) X(open) X(open64) X(__open_2) X(__open64_2) X(fopen) X(fopen64)
#define OPENS_SECOND(X) X(openat) X(openat64) X(__openat_2) X(__openat64_2)
#define READS_FIRST(X)                                                                                             \
  X(stat) X(stat64) X(lstat) X(lstat64) X(access) X(eaccess) X(euidaccess) X(opendir) X(scandir) X(scandir64)      \
  X(readlink) X(__readlink_chk) X(__realpath_chk) X(canonicalize_file_name) X(chdir) X(getxattr) X(lgetxattr)      \
  X(listxattr) X(llistxattr)
#define READS_SECOND(X)                                                                                            \
  X(fstatat) X(fstatat64) X(statx) X(faccessat) X(readlinkat) X(__xstat) X(__xstat64) X(__lxstat) X(__lxstat64)
#define RUNS_FIRST(X) X(execve) X(execv)
#define SEARCHES_FIRST(X) X(execvp) X(execvpe)
#define ALL(X)                                                                                                     \
  OPENS_FIRST(X) OPENS_SECOND(X) READS_FIRST(X) READS_SECOND(X) RUNS_FIRST(X) SEARCHES_FIRST(X) X(posix_spawn)     \
  X(posix_spawnp) X(ioctl)

#define DECLARE(name) static word (*next_##name)(word, word, word, word, word, word);
ALL(DECLARE)

// All at once and early, since dlsym takes a lock that the caller of such a function may be unable to wait for.
static void find_next(void) {
#define FIND(name) if (!(next_##name = dlsym(RTLD_NEXT, #name))) dlerror();
  ALL(FIND)
}

#define NEXT(name) (next_##name ?: (find_next(), next_##name))
#define REPLACE(name)                                                                                              \
  __attribute__((visibility("default"))) word our_##name(word, word, word, word, word, word) __asm__(#name);       \
  word our_##name(word a, word b, word c, word d, word e, word f)

// The folder that serves this path, if the path is, or is under, one of the driver's.
static const char *folder_for(const char *path) {
  if (!path || (strncmp(path, "/sys/", 5) && strncmp(path, "/dev/", 5))) return NULL;
  for (const char *each = getenv(DRIVER_PATHS_VARIABLE) ?: ""; *each; each += strspn(each, " ")) {
    size_t length = strcspn(each, " ");
    if (!strncmp(path, each, length) && (!path[length] || path[length] == '/')) return getenv(FOLDER_VARIABLE);
    each += length;
  }
  return NULL;
}

static void note(const char *kind) { leave_note(getenv(FOLDER_VARIABLE), kind, getpid(), program_invocation_short_name); }

#define MOVE(name, path, is_opened)                                                                                \
  REPLACE(name) {                                                                                                  \
    const char *folder = folder_for((const char *)path);                                                           \
    if (!folder) return NEXT(name)(a, b, c, d, e, f);                                                              \
    if (is_opened && !strcmp((const char *)path, DRIVER)) note(NOTE_OPENED);                                       \
    char moved[strlen(folder) + sizeof "/" DRIVER_FILES + strnlen((const char *)path, PATH)];                      \
    snprintf(moved, sizeof moved, "%s/" DRIVER_FILES "%s", folder, (const char *)path);                            \
    path = (word)moved;                                                                                            \
    return NEXT(name)(a, b, c, d, e, f);                                                                           \
  }
#define OPEN_FIRST(name) MOVE(name, a, 1)
#define OPEN_SECOND(name) MOVE(name, b, 1)
#define READ_FIRST(name) MOVE(name, a, 0)
#define READ_SECOND(name) MOVE(name, b, 0)
OPENS_FIRST(OPEN_FIRST) OPENS_SECOND(OPEN_SECOND) READS_FIRST(READ_FIRST) READS_SECOND(READ_SECOND)

// Before glibc 2.36, dlsym gives an old realpath that cannot allocate its result.
REPLACE(realpath) { return our___realpath_chk(a, b, PATH, 0, 0, 0); }

// The driver's requests are of type K and have a size. The console's have that type too, but no size.
REPLACE(ioctl) {
  word result = NEXT(ioctl)(a, b, c, d, e, f);
  if ((int)result < 0 && errno == ENOTTY && (b >> 8 & 0xff) == 'K' && b >> 16 & 0x3fff) note(NOTE_DRIVEN);
  return result;
}

static int is_static(int file) {
  Elf64_Ehdr header;
  Elf64_Phdr segment;
  if (pread(file, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG "\2", 5)) return 0;
  for (int each = 0; each < header.e_phnum; each++)
    if (pread(file, &segment, sizeof segment, header.e_phoff + each * sizeof segment) != sizeof segment ||
        segment.p_type == PT_INTERP)
      return 0;
  return 1;
}

// Nothing can be preloaded into a static program, so all that can be known of it is whether it names the driver.
static void inspect(const char *folder, const char *path) {
  int file = syscall(SYS_openat, HERE, path, READ_QUIETLY);
  if (file < 0) return;
  struct statx status;
  if (is_static(file) && !syscall(SYS_statx, HERE, path, 0, STATX_BASIC_STATS, &status)) {
    unsigned long identity = status.stx_ino << 32 ^ status.stx_ctime.tv_sec ^ status.stx_ctime.tv_nsec;
    if (leave_note(folder, NOTE_INSPECTED, identity, "")) { // a compiler may be large, and run many times
      void *content = mmap(NULL, status.stx_size, PROT_READ, MAP_PRIVATE, file, 0);
      if (content != MAP_FAILED && memmem(content, status.stx_size, DRIVER, strlen(DRIVER)))
        leave_note(folder, NOTE_STATIC, identity, path);
      if (content != MAP_FAILED) munmap(content, status.stx_size);
    }
  }
  close(file);
}

// The supervisor calls this too, for the command itself. `search` is a value of PATH, or null.
__attribute__((visibility("default"))) void wavetank_inspect(const char *folder, const char *name, const char *search) {
  if (!folder || !name) return;
  if (!search || strchr(name, '/')) return inspect(folder, name);
  for (size_t length; *search; search += length + (search[length] == ':')) {
    length = strcspn(search, ":");
    char path[PATH];
    snprintf(path, sizeof path, "%.*s%s%s", (int)length, search, length ? "/" : "", name);
    if (!syscall(SYS_faccessat, HERE, path, EXECUTE)) return inspect(folder, path);
  }
}

#define RUN(name, path, search)                                                                                    \
  REPLACE(name) {                                                                                                  \
    wavetank_inspect(getenv(FOLDER_VARIABLE), (const char *)path, search);                                         \
    return NEXT(name)(a, b, c, d, e, f);                                                                           \
  }
#define RUN_FIRST(name) RUN(name, a, NULL)
#define SEARCH_FIRST(name) RUN(name, a, getenv("PATH"))
RUNS_FIRST(RUN_FIRST) SEARCHES_FIRST(SEARCH_FIRST) RUN(posix_spawn, b, NULL) RUN(posix_spawnp, b, getenv("PATH"))

// libc's own would go straight to the kernel. The word after the arguments is execle's environment.
#define RUN_LIST(name, run, has_variables)                                                                         \
  __attribute__((visibility("default"))) int name(const char *path, const char *first, ...) {                      \
    va_list rest;                                                                                                  \
    size_t count = 1;                                                                                              \
    va_start(rest, first);                                                                                         \
    for (const char *each = first; each; each = va_arg(rest, char *)) count++;                                     \
    word variables = has_variables ? va_arg(rest, word) : 0, arguments[count];                                     \
    va_end(rest);                                                                                                  \
    va_start(rest, first);                                                                                         \
    for (size_t each = 0; each < count; each++) arguments[each] = each ? va_arg(rest, word) : (word)first;         \
    va_end(rest);                                                                                                  \
    return our_##run((word)path, (word)arguments, variables, 0, 0, 0);                                             \
  }
RUN_LIST(execl, execv, 0) RUN_LIST(execlp, execvp, 0) RUN_LIST(execle, execve, 1)

// AMD's rocminfo asks the driver, and scripts run it by its full path as often as by its name.
__attribute__((constructor)) static void start(void) {
  find_next();
  const char *folder = getenv(FOLDER_VARIABLE);
  if (!folder || strcmp(program_invocation_short_name, "rocminfo") || !dlsym(RTLD_DEFAULT, "hsa_init")) return;
  char ours[PATH];
  snprintf(ours, sizeof ours, "%s/bin/rocminfo", folder);
  next_execv((word)ours, (word)(char *[]){ours, NULL}, 0, 0, 0, 0);
}
