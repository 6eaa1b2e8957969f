"""What the shim library and the runtime agree on. The C gets these from here, in a generated header."""

import errno
import os
import socket
import struct
from enum import IntEnum

SOCKET_VARIABLE = "WAVETANK_HIP_SOCKET"

# Device memory is one sparse file that both processes map. It sits clear of the host's usual addresses if it can.
DEVICE_BASE = 0x6800 << 32
DEVICE_SPAN = 1 << 43  # unless a resource limit allows less

# A process's first message: its id, its major version of HIP, where it mapped device memory, and its registry.
# With it come its channel, device memory, its own memory, the file for registered pages, and a channel to each of
# its service threads: for callbacks, for printing, and for moving pages.
HELLO = struct.Struct("4Q")
THREAD_HELLO = struct.Struct("Q")  # a thread's id, which comes with its channel
SERVICE_THREADS = 3
HELLO_DESCRIPTORS = 4 + SERVICE_THREADS
PAGER_NAME = "wavetank-pager"
MOST_REGISTRATIONS = 1 << 20

REQUEST = struct.Struct("2Q")  # where the call returns to, and its entry point's number; the arguments follow
LONGEST_REQUEST = 256
REPLY = struct.Struct("5Q")  # an Action and its operands
LONGEST_TEXT = 4096


class Action(IntEnum):
    RETURN = 0  # a status, and the sticky error
    COPY = 1  # to, from and size; the call then succeeds
    CALL = 2  # a function and three arguments
    PRINT = 3  # the text that follows
    ADMIT = 4  # the runtime's process id, so that it may pause the program
    SHARE = 5  # an address, a size, an offset in the file for registered pages, and a protection
    UNSHARE = 6  # the same
    SPLIT = 7  # an address, a size, and the size of the mappings to make of it, or 0 for one
    DROP = 8  # an address and a size, of shared pages to take out of the page table


def received(channel: socket.socket, size: int, most_descriptors: int) -> tuple[bytes, list[int]]:
    message, descriptors, flags, _ = socket.recv_fds(channel, size, most_descriptors)
    if flags & socket.MSG_CTRUNC:
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return message, descriptors
