"""Serves one process of the program, with a thread for each of its threads."""

import errno
import gc
import os
import select
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from wavetank.hip.call_sites import HostCall
from wavetank.hip.client_process import Service
from wavetank.hip.entries import ALWAYS_ANSWERED, NEED_NO_DEVICE, all_entries
from wavetank.hip.entry_point import Answer, Copy, Entry
from wavetank.hip.parts import Parts
from wavetank.hip.posts import PostOrder, serve_post
from wavetank.hip.protocol import HELLO, MOST_POSTED_BYTES, POST, REPLY, REQUEST, THREAD_HELLO, TURN, Action, received
from wavetank.hip.runtime import Runtime
from wavetank.hip.settings import ExecSettings
from wavetank.hip.status import HipError, Status
from wavetank.runtime.launch_progress import PROGRESS
from wavetank.support.ulimits import explained

_OUT_OF_RESOURCES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EFBIG, errno.ENOSPC)
_CREDENTIALS = struct.Struct("3i")
_LONGEST_LAST_CALL = 5  # seconds
_ending = threading.Lock()  # the first thread to take it ends the process


def serve_process(settings: ExecSettings, hello: bytes, descriptors: Sequence[int], command: socket.socket) -> None:
    """Returns when the process has gone, or when the whole command has ended and shut that socket down."""
    first, device, memory, pages, *services = descriptors
    channel = socket.socket(fileno=first)
    process = _CREDENTIALS.unpack(channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))[0]
    callbacks, printer, pager = (Service(socket.socket(fileno=each)) for each in services)
    sys.stdout = printer
    runtime = Runtime(
        settings, process, HELLO.unpack(hello), (device, memory, pages), callbacks, pager, Parts.unshared(), printer
    )
    PROGRESS.enable()
    threading.excepthook = partial(_end_on_error, runtime)
    # Libraries unpack into millions of objects and little garbage.
    gc.freeze()
    gc.set_threshold(200_000)
    post_order, events = PostOrder(), select.poll()
    events.register(channel, select.POLLIN)
    events.register(command, select.POLLRDHUP)
    while command.fileno() not in dict(events.poll()) and (arrival := received(channel, THREAD_HELLO.size, 1))[1]:
        (thread,), end = THREAD_HELLO.unpack(arrival[0]), socket.socket(fileno=arrival[1][0])
        # In another namespace, that number is not ours for it.
        thread = thread if os.path.isdir(f"/proc/{process}/task/{thread}") else process
        threading.Thread(target=_serve_thread, args=(runtime, post_order, end, thread), daemon=True).start()
    _give_last_verdicts(runtime)


def _give_last_verdicts(runtime: Runtime) -> None:
    """A program that ends by a signal or _exit has not asked for them. The caller must then end this process."""
    if runtime.checks:
        _ending.acquire()
        if runtime.lock.acquire(timeout=_LONGEST_LAST_CALL):
            runtime.checks.note_gone()
        else:
            runtime.reporter.unchecked("the last races, since a HIP call had not returned when the program ended")


def _end_on_error(runtime: Runtime, failure: threading.ExceptHookArgs) -> NoReturn:
    """The program would wait for ever for a thread that has died."""
    try:
        runtime.settings.report_crash(failure.exc_value or failure.exc_type())
        if isinstance(failure.exc_value, ConnectionError):
            _give_last_verdicts(runtime)
    finally:
        os._exit(0)


def _serve_thread(runtime: Runtime, post_order: PostOrder, channel: socket.socket, thread: int) -> None:
    with channel:
        while message := channel.recv(POST.size + MOST_POSTED_BYTES):
            earlier_posts, is_post = TURN.unpack_from(message)
            post_order.wait_for(earlier_posts)
            if is_post:
                serve_post(runtime, message)
                post_order.end_post()
            else:
                channel.send(reply_to(runtime, message[TURN.size :], thread))
    for stream in runtime.thread.streams.values():
        with runtime.lock:
            runtime.streams.close(stream)


def reply_to(runtime: Runtime, request: bytes, thread: int) -> bytes:
    with runtime.lock:
        # A launch must not report its own fault, as it never could on hardware.
        sticky = runtime.sticky_error
        return_address, number = REQUEST.unpack_from(request)
        entry = all_entries()[number]
        if checks := runtime.checks:
            checks.begin_call(HostCall(entry.name, return_address), thread)
        try:
            answer = _answer(runtime, entry, request)
        except HipError as error:
            answer = error.status
            runtime.explain(entry.name, error, is_launch=entry.is_launch)
        if answer == runtime.sticky_error or not runtime.sticky_error:
            sticky = runtime.sticky_error
    if isinstance(answer, Copy):
        return REPLY.pack(Action.COPY, *answer, 0)
    # The checks follow the host's own accesses from call to call, and so must see each call as it is made.
    may_skip = not (runtime.checks or runtime.hidden_by)
    return REPLY.pack(Action.RETURN, answer or Status.Success, sticky, may_skip, runtime.thread.device)


def _answer(runtime: Runtime, entry: Entry, request: bytes) -> Answer:
    if runtime.hidden_by and entry.name.startswith("hip") and entry.name not in NEED_NO_DEVICE:
        runtime.require_device()
    if runtime.sticky_error and entry.name not in ALWAYS_ANSWERED:
        return runtime.sticky_error
    values = entry.decode(runtime, request)
    runtime.thread.promises_to_wait = entry.waits
    if entry.waits:
        runtime.streams.pending(values["stream"])  # which refuses one that is capturing
    try:
        answer = entry.handler(runtime, **values)
    except OSError as error:
        if error.errno not in _OUT_OF_RESOURCES:
            raise
        raise HipError(Status.OutOfMemory, f"{entry.name}: {explained(error)}") from None
    if entry.waits:
        (runtime.wait if runtime.thread.promises_to_wait else runtime.wait_briefly)([values["stream"].mark])
    return answer
