// Threads that do what the runtime asks of the program. They also notice at once if it dies.
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int start_thread(int channel);

// Returns the length of its text. The descriptor is -1 if none came, as when the process has no room for one.
static size_t receive_order(int channel, struct reply *order, int *descriptor) {
  struct {
    struct cmsghdr header;
    int descriptor;
  } rights = {{0}, -1};
  struct msghdr message = {.msg_iov = &(struct iovec){order, sizeof *order}, .msg_iovlen = 1};
  message.msg_control = &rights, message.msg_controllen = sizeof rights;
  long size;
  while ((size = syscall(SYS_recvmsg, channel, &message, MSG_CMSG_CLOEXEC)) <= 0)
    if (size == 0 || errno != EINTR) lose_contact();
  *descriptor = clear_of_streams(rights.descriptor);
  return size - offsetof(struct reply, text);
}

// Returns 0 or an errno.
static int use_descriptor(word action, const word *words, int descriptor) {
  if (descriptor < 0) return EMFILE;
  if (action == ACTION_KEEP) return *(int *)words[0] = descriptor, 0;
  int error = 0;
  if (action == ACTION_SERVE && !(error = start_thread(descriptor))) return 0;
  if (action == ACTION_MAP) {
    if (syscall(SYS_mmap, words[0], words[1], words[3], MAP_SHARED | MAP_FIXED | MAP_NORESERVE, descriptor, words[2]) == -1)
      error = errno;
    syscall(SYS_madvise, words[0], words[1], MADV_DONTDUMP);
  }
  close(descriptor);
  return error;
}

static void *serve(void *argument) {
  int channel = (intptr_t)argument, descriptor;
  wavetank_thread.is_engaged = 1;
  for (struct reply order;;) {
    size_t length = receive_order(channel, &order, &descriptor);
    word *words = order.words;
    unsigned char error = 0;
    if (order.action == ACTION_CALL) {
      ((void (*)(word, word, word))words[0])(words[1], words[2], words[3]);
    } else if (order.action == ACTION_ADMIT) {
      error = admit(words[0]);
    } else if (order.action == ACTION_SHARE) {
      error = share_pages(words[0], words[1], words[2], words[3]);
    } else if (order.action == ACTION_UNSHARE) {
      error = unshare_pages(words[0], words[1], words[2], words[3]);
    } else if (order.action == ACTION_SPLIT) {
      error = split_pages(words[0], words[1], words[2]);
    } else if (order.action == ACTION_DROP) {
      error = drop_pages(words[0], words[1]);
    } else if (order.action != ACTION_PRINT) {
      error = use_descriptor(order.action, words, descriptor);
    } else { // through the program's own stream, to stay in order with what it has printed
      fwrite(order.text, 1, length, stdout);
      fflush(stdout);
    }
    if (!send_message(channel, &error, 1, NULL, 0)) lose_contact();
  }
}

// Returns 0 or an errno.
static int start_thread(int channel) {
  sigset_t all, before; // signals are for the program's own threads
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, serve, (void *)(intptr_t)channel);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

// Returns the runtime's end of the thread's channel, or -1.
int start_service(void) {
  int ends[2];
  if (open_socket_pair(ends) < 0) return -1;
  return (errno = start_thread(ends[0])) ? -1 : ends[1];
}
