// Moving the program's pages into a file that the runtime maps too, and back. host_register.py decides which.
#include "shim.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// The program's other threads are stopped, perhaps inside libc or a sanitizer, and any of their data may be moving.
// So these make nothing but raw system calls. Each returns 0 or an errno.
static int transfer(long direction, word address, word size, word offset) {
  for (long done; size; address += done, offset += done, size -= done)
    if ((done = syscall(direction, wavetank_process.pages, address, size, offset)) <= 0) return done ? errno : EIO;
  return 0;
}

int share_pages(word address, word size, word offset, word protection) {
  // Only a stack's own lowest page lets it grow. Having the kernel read below these pages makes sure that it is left.
  syscall(SYS_pwrite64, wavetank_process.pages, address - 1, 1l, offset);
  int error = transfer(SYS_pwrite64, address, size, offset);
  if (error) return error;
  if (syscall(SYS_mmap, address, size, protection, MAP_SHARED | MAP_FIXED, wavetank_process.pages, offset) == -1)
    return errno;
  syscall(SYS_madvise, address, size, MADV_DONTFORK); // a child that bypasses fork() must not write to its parent
  // realloc must not grow the mapping into the rest of the file, and cannot once a hint has split it in two.
  syscall(SYS_madvise, address, 1l, MADV_RANDOM);
  return 0;
}

int unshare_pages(word address, word size, word offset, word protection) {
  if (syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0l) == -1)
    return errno;
  return transfer(SYS_pread64, address, size, offset) ?: syscall(SYS_mprotect, address, size, protection) ? errno : 0;
}

// These two serve page_watch.py. Neighbours that have different hints stay separate mappings.
int split_pages(word address, word size, word cell) {
  if (!cell) return syscall(SYS_madvise, address, size, MADV_NORMAL) ? errno : 0;
  for (word done = 0; done < size; done += cell) {
    word length = size - done < cell ? size - done : cell;
    if (syscall(SYS_madvise, address + done, length, done / cell % 2 ? MADV_RANDOM : MADV_SEQUENTIAL)) return errno;
  }
  return 0;
}

int drop_pages(word address, word size) { return syscall(SYS_madvise, address, size, MADV_DONTNEED) ? errno : 0; }

// Yama lets only ancestors stop a process, unless it names another. The runtime knows this thread by its name.
int admit(word runtime) {
  prctl(PR_SET_PTRACER, runtime, 0, 0, 0);
  return prctl(PR_SET_NAME, PAGER_NAME, 0, 0, 0) ? errno : 0;
}
