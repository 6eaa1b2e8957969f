// Getting a runtime for this process, through the socket that it inherited, and a channel for each thread.
#include "standin.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

struct process wavetank_process;
_Thread_local struct thread wavetank_thread;

// The variable gives the descriptor and its link in /proc, since the number may have been closed and used again.
static int inherited_socket(void) {
  char *expected = getenv(SOCKET_VARIABLE), path[40], link[40] = {0};
  if (!expected) return -1;
  int descriptor = strtol(expected, &expected, 10);
  snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  return readlink(path, link, sizeof link - 1) > 0 && !strcmp(link, expected + 1) ? descriptor : -1;
}

// Lets the runtime start up while the program does.
void announce(void) {
  if (!__atomic_exchange_n(&wavetank_process.announced, 1, __ATOMIC_RELAXED))
    send_message(inherited_socket(), "", 1, NULL, 0);
}

static int checked(long result, const char *job) {
  if (result >= 0) return result;
  dprintf(STDERR_FILENO, "wavetank: cannot %s: %s\n", job, strerror(errno));
  _exit(1);
}

static void close_thread_channel(void *unused) {
  close(wavetank_thread.channel);
  wavetank_thread.connected_by = 0;
}

static int open_process_channel(void) {
  int inherited = inherited_socket(), ends[2];
  if (inherited < 0) {
    dprintf(STDERR_FILENO, "wavetank: this process has no device: it was not started by wavetank exec, or the "
                           "descriptor that " SOCKET_VARIABLE " names was closed on the way\n");
    return -1;
  }
  int device = checked(syscall(SYS_memfd_create, "wavetank", MFD_CLOEXEC), "create device memory");
  checked(ftruncate(device, DEVICE_SPAN), "create device memory");
  void *base = mmap((void *)DEVICE_BASE, DEVICE_SPAN, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, device, 0);
  checked(base == MAP_FAILED ? -1 : madvise(base, DEVICE_SPAN, MADV_DONTDUMP), "reserve addresses for the device");
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "open a socket");
  int descriptors[HELLO_DESCRIPTORS] = {
      ends[1],
      device,
      checked(open("/proc/self/mem", O_RDWR | O_CLOEXEC), "open /proc/self/mem"),
      checked(start_service(), "start a thread for callbacks"),
      checked(start_service(), "start a thread for printing"),
  };
  word hello[] = {getpid(), major_version(), (word)base, (word)&wavetank_process.registered};
  if (!send_message(inherited, hello, sizeof hello, descriptors, HELLO_DESCRIPTORS)) lose_contact();
  for (int each = 0; each < HELLO_DESCRIPTORS; each++) close(descriptors[each]);
  pthread_key_create(&wavetank_process.thread_key, close_thread_channel);
  return ends[0];
}

int is_connected(void) { return __atomic_load_n(&wavetank_process.connected_by, __ATOMIC_ACQUIRE) == getpid(); }

// Negative if there is no runtime to talk to.
int thread_channel(void) {
  struct process *process = &wavetank_process;
  int id = getpid(), ends[2];
  if (wavetank_thread.connected_by == id) return wavetank_thread.channel;
  if (__atomic_exchange_n(&process->claimed_by, id, __ATOMIC_RELAXED) != id) {
    process->channel = open_process_channel();
    __atomic_store_n(&process->connected_by, id, __ATOMIC_RELEASE);
  }
  while (!is_connected()) sched_yield();
  if (process->channel < 0) return -1;
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "open a socket");
  if (!send_message(process->channel, "", 1, &ends[1], 1)) lose_contact();
  close(ends[1]);
  pthread_setspecific(process->thread_key, process);
  wavetank_thread.connected_by = id;
  return wavetank_thread.channel = ends[0];
}
