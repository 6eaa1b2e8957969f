"""The shim's side of a runtime that is in the program's own process, and serves each call on the calling thread.

So a library may hold Python's lock as it calls. This file is light, since most programs that load it never call HIP.
"""

import ctypes
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from wavetank.hip.shim.build import SONAMES, UNVERSIONED_LIBRARY, library_folder

_Server = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


def is_loaded() -> bool:
    """Whether the process has a HIP library already, ours or AMD's."""
    for name in (*SONAMES, "libamdhip64.so"):
        with suppress(OSError):
            return bool(ctypes.CDLL(name, os.RTLD_NOLOAD))
    return False


def foreign_library() -> str | None:
    """The path of AMD's, if the process has loaded it."""
    paths = set(re.findall(r"(/.*/libamdhip64[^/\n]*)$", Path("/proc/self/maps").read_text(), re.MULTILINE))
    return next((each for each in sorted(paths) if not Path(each).with_name(UNVERSIONED_LIBRARY).exists()), None)


def load_shim(stack: ExitStack) -> None:
    """Whatever is loaded later and needs HIP's library by name then gets it."""
    folder = stack.enter_context(library_folder())
    for name in (*SONAMES, UNVERSIONED_LIBRARY):
        ctypes.CDLL(str(folder / name), os.RTLD_GLOBAL)


class Shim:
    def __init__(self, answer: Callable[[bytes], bytes]) -> None:
        """`answer` turns a request into a reply, and must not raise."""

        def serve(request: int, size: int, reply: int) -> None:
            data = answer(ctypes.string_at(request, size))
            ctypes.memmove(reply, data, len(data))

        self._library, self._server = ctypes.CDLL(None), _Server(serve)
        self._library.wavetank_registry.restype = ctypes.c_uint64

    @staticmethod
    def is_present() -> bool:
        return hasattr(ctypes.CDLL(None), "wavetank_serve_with")

    def start(self) -> bool:
        """False if the process has memory or handles in a runtime elsewhere."""
        return bool(self._library.wavetank_serve_with(self._server))

    def stop(self) -> None:
        self._library.wavetank_stop_serving()

    def new_service(self) -> int:
        """A descriptor of a channel to a new thread. Another stays open, or that would end the program as it exits."""
        if (descriptor := self._library.wavetank_start_service()) < 0:
            raise OSError("cannot start a thread for HIP's callbacks")
        return os.dup(descriptor)

    def major_version(self) -> int:
        return int(self._library.wavetank_major_version())

    def registry(self) -> int:
        return int(self._library.wavetank_registry())

    def clear_errors(self) -> None:
        self._library.wavetank_clear_errors()
