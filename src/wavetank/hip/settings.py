"""What `wavetank exec` was asked to do, and what the runtimes under it report back."""

import mmap
import traceback
from contextlib import suppress
from dataclasses import dataclass, field

from wavetank.errors import InputError
from wavetank.runtime.dump_choice import DumpChoice
from wavetank.runtime.exec_reports import Mailbox, complain
from wavetank.runtime.options import LaunchOptions
from wavetank.support.ulimits import explained, limits_behind
from wavetank.target import Target

MOST_DEVICES = 16


class SharedFlag:
    """A truth that is shared with forked processes."""

    def __init__(self) -> None:
        self._byte = mmap.mmap(-1, 1)

    def set(self) -> None:
        self._byte[0] = 1

    def __bool__(self) -> bool:
        return bool(self._byte[0])


@dataclass(frozen=True)
class ExecSettings:
    target: Target
    mailbox: Mailbox
    options: LaunchOptions
    throughput: int | None = None  # a descriptor to append lines to
    dump: DumpChoice | None = None
    artifacts: str | None = None  # a folder for profiles
    devices: int = 1
    failed: SharedFlag = field(default_factory=SharedFlag)  # set even if the disk has no room for the report
    lost_throughput: SharedFlag = field(default_factory=SharedFlag)

    def report_error(self, message: str) -> None:
        self.failed.set()
        with suppress(InputError):
            self.mailbox.post("errors", message)
        complain(message)

    def report_crash(self, error: BaseException) -> None:
        if not isinstance(error, ConnectionError):  # the program has gone
            self.report_error(f"the emulator cannot go on: {explained(error)}")
            if not (isinstance(error, OSError | MemoryError) or limits_behind()):
                complain("".join(traceback.format_exception(error)))
