// Messages to and from the runtime.
#include "standin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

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

// A request is an entry point's number and its arguments. The runtime reaches what they point to by itself.
int call(const word *request, size_t size) {
  int channel = thread_channel();
  if (channel < 0) return finish(NO_DEVICE);
  wavetank_thread.is_engaged++, wavetank_thread.is_in_call++;
  if (!send_message(channel, request, size, NULL, 0)) lose_contact();
  struct reply reply;
  receive_reply(channel, &reply);
  wavetank_thread.is_engaged--, wavetank_thread.is_in_call--;
  if (reply.action == ACTION_COPY) {
    memmove((void *)reply.words[0], (void *)reply.words[1], reply.words[2]);
    return finish(0);
  }
  wavetank_process.sticky_error = reply.words[1];
  return finish(reply.words[0]);
}
