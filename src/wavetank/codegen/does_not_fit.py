"""The error for parameters that do not suit a problem or a target."""

from wavetank.errors import InputError


class DoesNotFit(InputError):
    """`reason` names the parameter or the resource at fault, so that rejections can be counted by their cause."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
