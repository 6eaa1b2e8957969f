// For a Python program whose runtime is in its own process, where it can share memory with torch.
#include "shim.h"

#include <stdlib.h>
#include <unistd.h>

#include "notes.h"

// Refused, with 0, if the process has memory or handles in a runtime elsewhere. One that was only queried is left.
EXPORTED int wavetank_serve_with(server *serve) {
  int error = wavetank_thread.last_error, result = wavetank_thread.last_result;
  int is_refused = is_connected() && !wavetank_server && CALL(ENTRY_hand_over);
  wavetank_thread.last_error = error, wavetank_thread.last_result = result;
  if (is_refused) return 0;
  leave_note(getenv(FOLDER_VARIABLE), NOTE_USED_HIP, getpid(), "");
  wavetank_server = serve;
  return 1;
}

static void do_nothing(const word *request, size_t size, struct reply *reply) {
  reply->action = ACTION_RETURN, reply->words[0] = reply->words[1] = 0;
}

// Libraries' destructors go on freeing and unloading after Python has gone.
EXPORTED void wavetank_stop_serving(void) { wavetank_server = do_nothing; }

EXPORTED int wavetank_start_service(void) { return start_service(); }
EXPORTED int wavetank_major_version(void) { return major_version(); }

EXPORTED word wavetank_registry(void) {
  wavetank_process.connected_by = getpid();
  return (word)&wavetank_process.registered;
}

EXPORTED void wavetank_clear_errors(void) {
  wavetank_process.sticky_error = wavetank_thread.last_error = wavetank_thread.last_result = 0;
}
