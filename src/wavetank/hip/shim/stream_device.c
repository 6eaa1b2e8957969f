// The one forwarded entry point that returns a number in place of a status.
#include "shim.h"

EXPORTED int hipGetStreamDeviceId(word stream) {
  int device = -1, error = wavetank_thread.last_error;
  CALL(ENTRY_hipStreamGetDevice, stream, (word)&device);
  wavetank_thread.last_error = error;
  return device;
}
