"""The errors that wavetank raises."""


class Error(Exception):
    """The base of every wavetank error."""


class InputError(Error):
    """A bad file, argument or parameter."""


class UnsupportedError(Error):
    """Valid input that wavetank cannot handle."""


class KernelFault(Error):
    """A kernel went wrong: a stray access, a trap, a deadlock, or the instruction limit."""
