"""How many of an autotuned kernel's configs are tried."""

from wavetank.errors import InputError

ALL = 1 << 31


def configs_to_try(choice: object) -> int:
    """The first so many that fit the target."""
    number = {"first": 1, "all": ALL}.get(choice, choice) if isinstance(choice, str) else choice
    number = int(number) if isinstance(number, str) and number.isdecimal() and len(number) < 10 else number
    if type(number) is not int or number < 1:
        raise InputError(f'autotune must be "first", "all" or a number of configs, not {choice!r}')
    return number
