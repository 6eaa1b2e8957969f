"""Serves one process of the program, with a thread for each of its threads."""

import gc
import os
import socket
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from wavetank.hip.calls import Answer, Copy, Entry
from wavetank.hip.entries import ALWAYS_ANSWERED, all_entries
from wavetank.hip.program import Service
from wavetank.hip.protocol import HELLO, LONGEST_REQUEST, REPLY, Action
from wavetank.hip.runtime import Runtime
from wavetank.hip.settings import Settings
from wavetank.hip.status import HipError, Status


def serve_process(settings: Settings, hello: bytes, descriptors: Sequence[int]) -> None:
    """Returns when the process has gone."""
    channel, callbacks, printing = (socket.socket(fileno=descriptors[place]) for place in (0, 3, 4))
    runtime = Runtime(settings, HELLO.unpack(hello), descriptors[1], descriptors[2], Service(callbacks))
    sys.stdout = Service(printing)
    threading.excepthook = _end_on_error
    # Libraries unpack into millions of objects and little garbage.
    gc.freeze()
    gc.set_threshold(200_000)
    while ends := socket.recv_fds(channel, 1, 1)[1]:
        threading.Thread(target=_serve_thread, args=(runtime, socket.socket(fileno=ends[0])), daemon=True).start()


def _end_on_error(failure: threading.ExceptHookArgs) -> NoReturn:
    """The program would wait for ever for a thread that has died."""
    if not isinstance(failure.exc_value, ConnectionError):
        threading.__excepthook__(failure)
    os._exit(1)


def _serve_thread(runtime: Runtime, channel: socket.socket) -> None:
    entries = all_entries()
    with channel:
        while request := channel.recv(LONGEST_REQUEST):
            with runtime.lock:
                # A launch must not report its own fault, as it never could on hardware.
                sticky = runtime.sticky_error
                try:
                    answer = _answer(runtime, entries[int.from_bytes(request[:8], sys.byteorder)], request)
                except HipError as error:
                    answer = error.status
                    if error.reason:
                        runtime.say_once(error.reason)
                if answer == runtime.sticky_error or not runtime.sticky_error:
                    sticky = runtime.sticky_error
            if isinstance(answer, Copy):
                channel.send(REPLY.pack(Action.COPY, *answer, 0))
            else:
                channel.send(REPLY.pack(Action.RETURN, answer or Status.Success, sticky, 0, 0))
    if runtime.thread.stream:
        with runtime.lock:
            runtime.streams.close(runtime.thread.stream)


def _answer(runtime: Runtime, entry: Entry, request: bytes) -> Answer:
    if runtime.sticky_error and entry.name not in ALWAYS_ANSWERED:
        return runtime.sticky_error
    values = entry.decode(runtime, request)
    if entry.waits:
        runtime.wait(runtime.streams.pending(values["stream"]))
    answer = entry.handler(runtime, **values)
    if entry.waits:
        runtime.wait([(values["stream"], values["stream"].issued)])
    return answer
