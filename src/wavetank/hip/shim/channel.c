// Messages to and from the runtime.
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct process wavetank_process;
_Thread_local struct thread wavetank_thread;

// Tells wavetank exec, since this process's parent may ignore its status. That takes no descriptor and no disk space.
void note_no_device(void) {
  char *folder = getenv(MAILBOX_VARIABLE), path[4096];
  if (!folder) return;
  snprintf(path, sizeof path, "%s/%d." NO_DEVICE_SUFFIX, folder, getpid());
  syscall(SYS_mknodat, AT_FDCWD, path, S_IFREG | 0600, 0);
}

void lose_contact(void) {
  note_no_device();
  dprintf(STDERR_FILENO, "wavetank: the emulator has gone, so the program is ended\n");
  _exit(1);
}

// Were one of ours to take the number of a standard stream that is closed, the program would print into it.
int clear_of_streams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

int open_socket_pair(int *ends) {
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return -1;
  return (ends[0] = clear_of_streams(ends[0])) < 0 || (ends[1] = clear_of_streams(ends[1])) < 0 ? -1 : 0;
}

// Returns whether it was sent.
int send_message(int channel, const void *data, size_t size, const int *descriptors, int count) {
  struct {
    struct cmsghdr header;
    int descriptors[HELLO_DESCRIPTORS];
  } rights = {{.cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
  if (count) {
    memcpy(rights.descriptors, descriptors, count * sizeof(int));
    message.msg_control = &rights, message.msg_controllen = rights.header.cmsg_len;
  }
  while (sendmsg(channel, &message, MSG_NOSIGNAL) < 0)
    if (errno != EINTR) return 0;
  return 1;
}

// Returns the length of its text.
size_t receive_reply(int channel, struct reply *reply) {
  ssize_t size;
  while ((size = read(channel, reply, sizeof *reply)) <= 0)
    if (size == 0 || errno != EINTR) lose_contact();
  return size - offsetof(struct reply, text);
}
