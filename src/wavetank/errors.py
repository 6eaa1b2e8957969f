"""The errors that wavetank raises."""


class Error(Exception):
    """The base of every wavetank error."""


class InputError(Error):
    """A bad file, argument or parameter."""


class UnsupportedError(Error):
    """Valid input that wavetank cannot handle."""


class KernelFault(Error):
    """A kernel went wrong: an out-of-bounds access, a trap, a deadlock, or the instruction limit."""


class OutOfBoundsFault(KernelFault):
    """An access outside every buffer. This class and those below are internal, for front ends that add advice."""


class ReadOnlyFault(KernelFault):
    """A store to a buffer that is not writable."""


class AssertionFault(KernelFault):
    """A trap that follows a message on standard error, as a failed assertion's does."""

    assertion = ""  # that message, with which the error's text starts
