// Threads that do what the runtime asks of the program. They also notice at once if it dies.
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static void *serve(void *descriptor) {
  int channel = (intptr_t)descriptor;
  wavetank_thread.is_engaged = 1;
  for (struct reply order;;) {
    size_t length = receive_reply(channel, &order);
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
    } else { // through the program's own stream, to stay in order with what it has printed
      fwrite(order.text, 1, length, stdout);
      fflush(stdout);
    }
    if (!send_message(channel, &error, 1, NULL, 0)) lose_contact();
  }
}

// Returns the runtime's end of the thread's channel, or -1.
int start_service(void) {
  int ends[2];
  if (open_socket_pair(ends) < 0) return -1;
  sigset_t all, before; // signals are for the program's own threads
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  errno = pthread_create(&thread, NULL, serve, (void *)(intptr_t)ends[0]);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return errno ? -1 : ends[1];
}
