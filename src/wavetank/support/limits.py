"""The largest inputs that are accepted. docs/compiling.md states them for users."""

from wavetank.errors import InputError

_MIB = 1 << 20
_GIB = 1 << 30

FILE_BYTES = 16 * _GIB
DECOMPRESSED_BYTES = 2 * _GIB
HASHED_BYTES = 64 * _MIB  # of a file's compressed bundles, beyond which only one target's code is decompressed
CODE_OBJECT_BYTES = 512 * _MIB
IMAGE_BYTES = _GIB
METADATA_BYTES = 128 * _MIB
SOURCE_BYTES = 256 * _MIB
EXPANDED_LINES = 1 << 20
EXPANSION_FACTOR = 16  # a long text may grow to this many times its own lines
MACRO_ARGUMENT_BYTES = _MIB
INCLUDE_DEPTH = 64
DIAGNOSTIC_BYTES = 8 * _MIB
ASSEMBLER_BYTES = 4 * _GIB
KERNARG_BYTES = _MIB
BUNDLE_ENTRIES = 1024
KPACK_TABLE_BYTES = 32 * _MIB
KPACK_ENTRIES = 1 << 18
KPACK_SEARCH_PATHS = 64
SEGMENTS = 64
NAME_BYTES = 1 << 16
MANGLED_NAME_BYTES = 1 << 14  # the demangler recurses, on the host's stack
DEBUG_INFO_BYTES = 8 * _MIB  # beyond which types are not looked for
COMMAND_FILE_BYTES = 16 * _MIB
TOOL_SECONDS = 600


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{what} takes {size:,} bytes; the limit is {limit // _MIB:,} MiB")
