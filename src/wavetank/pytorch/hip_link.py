"""Has the process's HIP calls served by a `hip_runtime` that shares torch's memory and streams, once there are any."""

import atexit
import os
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from wavetank.errors import InputError
from wavetank.hip.in_process import Shim
from wavetank.hip.protocol import REPLY, Action
from wavetank.hip.status import APART_FROM_TORCH, Status
from wavetank.pytorch import ordering, state
from wavetank.runtime.exec_reports import Mailbox, complain
from wavetank.target import Target

if TYPE_CHECKING:
    from wavetank.pytorch.hip_runtime import SharedRuntime


class _Link:
    def __init__(self, command: dict[str, Any] | None) -> None:
        self._command, self.shim = command, Shim(self._answer)
        self._runtimes: dict[Target, SharedRuntime] = {}

    def _answer(self, request: bytes) -> bytes:
        """An exception cannot pass through C, so it waits for torch's next operation, or for the end of the test."""
        try:
            return self._runtime().answer(request) if state.shown else _refusal(Status.NoDevice)
        except BaseException as error:
            if self._command:
                complain(message := f"a HIP call failed: {''.join(traceback.format_exception(error))}")
                with suppress(InputError):
                    Mailbox(*self._command["mailbox"]).post("errors", message)
            ordering.failures.append(error)
            return _refusal(Status.NotSupported)

    def _runtime(self) -> "SharedRuntime":
        """Each target has its own, with its own modules and allocations."""
        from wavetank.pytorch.hip_runtime import SharedRuntime

        with ordering.lock:
            if (target := state.shown[-1]) not in self._runtimes:
                self._runtimes[target] = SharedRuntime(self.shim, target, self._command)
            return self._runtimes[target]

    def end(self) -> None:
        try:
            for runtime in self._runtimes.values():
                runtime.end()
        finally:
            self.shim.stop()

    def after_fork(self) -> None:
        """The streams' threads have not come along, and the child must not share the parent's device memory."""
        self._runtimes.clear()
        ordering.queues = ordering.Queues()


def _refusal(status: Status) -> bytes:
    return REPLY.pack(Action.RETURN, status, 0, 0, 0)


_links: list[_Link] = []


def link_hip(command: dict[str, Any] | None = None) -> None:
    """`command` has the settings of `wavetank exec`. Without them, the pytest plugin's apply."""
    if _links or not Shim.is_present():
        return
    _links.append(link := _Link(command))
    if link.shim.start():
        atexit.register(link.end)
        os.register_at_fork(after_in_child=link.after_fork)
    else:
        complain(APART_FROM_TORCH)
