"""Starts the program, forwards signals to it, and starts a runtime for each process that calls HIP."""

import ctypes
import os
import resource
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from wavetank.errors import InputError
from wavetank.hip.environment import program_environment
from wavetank.hip.escapes import bypasses, inspect_command, missing_libraries, refused_launches
from wavetank.hip.protocol import HELLO, HELLO_DESCRIPTORS, SOCKET, received
from wavetank.hip.settings import ExecSettings
from wavetank.hip.topology import Machine
from wavetank.runtime.debug_choice import KILLED
from wavetank.runtime.exec_reports import complain
from wavetank.support.ulimits import explained, limits_behind

_PR_SET_PDEATHSIG = 1
_FORWARDED = {signal.Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "WINCH")}


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    settings: ExecSettings,
    output: int | None,
    on_start: Callable[[int], None] | None = None,
) -> int:
    """Returns its exit status, or minus the signal that ended it. `output` replaces its standard output.

    `on_start` is told its process id.
    """
    if not command[0]:
        raise InputError("the program's name is empty")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's threads would have no work, and could take our signals
    with program_environment(Machine(settings.target, settings.devices), environment) as (folder, environment):
        # Processes find this by its path, whatever descriptors they inherit. The folder keeps other users from it.
        ours, farewell = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
        with _address_in(folder) as address:
            ours.bind(address)
            farewell.connect(address)
        inspect_command(folder, command[0], environment)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_FORWARDED, signal.SIGCHLD})
        prepare = partial(_prepare_program, os.getpid(), mask)
        try:
            program = subprocess.Popen(command, env=environment, stdout=output, close_fds=False, preexec_fn=prepare)
        except OSError as error:
            hint = f"; to run a script, say -- python {command[0]}" if command[0].endswith(".py") else ""
            raise InputError(f"cannot run {command[0]}: {explained(error)}{hint}") from None
        if on_start:
            on_start(program.pid)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a reader that has gone must not cut the report short
        listener = _fork(settings, partial(_listen, ours, settings))
        ours.close()
        while program.poll() is None:
            taken = signal.sigwaitinfo({*_FORWARDED, signal.SIGCHLD})
            # What a terminal sends has no sender, and the program has had it too.
            if taken.si_signo != signal.SIGCHLD and taken.si_code <= 0:
                program.send_signal(taken.si_signo)
        with farewell, suppress(ConnectionError):  # the listener may have died
            farewell.send(b"")
        _has_ended(settings, listener, 0, is_killed=True)
        for message in missing_libraries(folder, has_failed=bool(program.returncode)):
            complain(message)
        for message in bypasses(folder) + (refused_launches(folder) if settings.options.check else []):
            settings.report_error(message)
    return program.returncode


def die_of(number: int) -> None:
    """End this process as the program ended, though with no core dump of its own."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)


@contextmanager
def _address_in(folder: Path) -> Iterator[str]:
    """A socket's address has room for 107 bytes, and the folder's path may be longer."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)


def _prepare_program(parent: int, mask: set[int]) -> None:
    die_with(parent)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _fork(settings: ExecSettings, job: Callable[[], None]) -> int:
    parent = os.getpid()
    if child := os.fork():
        return child
    try:
        die_with(parent)
        job()
    except BaseException as error:
        settings.report_crash(error)
    finally:
        os._exit(0)


def _has_ended(settings: ExecSettings, runtime: int, options: int, *, is_killed: bool = False) -> bool:
    ended, status = os.waitpid(runtime, options)
    code = os.waitstatus_to_exitcode(status)
    # Those that outlive the program are killed on purpose, and so is one whose program the debugger has killed.
    is_expected = code == -signal.SIGKILL and (is_killed or Path(settings.mailbox.folder, KILLED).exists())
    if code and not is_expected:
        cause = signal.strsignal(-code) if code < 0 else f"status {code}"
        settings.report_error(f"the emulator has ended: {cause}{limits_behind()}")
    return bool(ended)


def _listen(arrivals: socket.socket, settings: ExecSettings) -> None:
    # Each thread of the program costs a descriptor here, and the program may have raised its own limit.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    runtimes: list[int] = []
    while True:
        hello, descriptors = received(arrivals, HELLO.size, HELLO_DESCRIPTORS)
        if not hello:
            break
        # Not before the first message, since a program that never uses HIP should not pay for this import.
        from wavetank.hip.session import serve_process

        runtimes = [each for each in runtimes if not _has_ended(settings, each, os.WNOHANG)]
        if descriptors:
            runtimes.append(_fork(settings, partial(serve_process, settings, hello, descriptors, arrivals)))
        for descriptor in descriptors:
            os.close(descriptor)
    arrivals.shutdown(socket.SHUT_RD)  # which the runtimes see
    for each in runtimes:
        if settings.options.check:
            _has_ended(settings, each, 0)  # once it has given its last verdicts
        elif not _has_ended(settings, each, os.WNOHANG):  # as when the host has run out of memory
            os.kill(each, signal.SIGKILL)
            _has_ended(settings, each, 0, is_killed=True)
