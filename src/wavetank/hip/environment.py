"""The environment in which a program finds the emulator wherever it looks for a GPU."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from wavetank.errors import InputError
from wavetank.hip.protocol import DRIVER_FILES, DRIVER_PATHS_VARIABLE, FOLDER_VARIABLE, NOTES
from wavetank.hip.rocm_tools import write_build_tools, write_gpu_tools
from wavetank.hip.shim.build import AUDIT_LIBRARY, DRIVER_LIBRARY, SONAMES, executable_folder, library_folder
from wavetank.hip.topology import Machine, write_driver_files
from wavetank.support.disk_cache import cache_folder
from wavetank.toolchain.rocm import chosen_rocm, rocm_flags


@contextmanager
def program_environment(machine: Machine, environment: Mapping[str, str]) -> Iterator[tuple[Path, dict[str, str]]]:
    """Gives the command's own folder, which only this user can enter, and the variables with ours added."""
    with library_folder() as library, executable_folder(is_for_libraries=True) as folder:
        (folder / NOTES).mkdir()
        (folder / "lib").symlink_to(library)
        write_gpu_tools(machine, folder)
        try:
            tools = write_build_tools(library, library, environment)
        except OSError:  # the cache may be full or read-only
            tools = write_build_tools(folder, library, environment)
        preloads = [library / name for name in (DRIVER_LIBRARY, *SONAMES)]
        ours = {
            FOLDER_VARIABLE: str(folder),
            DRIVER_PATHS_VARIABLE: " ".join(write_driver_files(machine, folder / DRIVER_FILES)),
            # Preloading wins over a program's RPATH and over a loader that is given its own path. The loader's hooks
            # win under any other name.
            "LD_PRELOAD": _joined(environment.get("LD_PRELOAD"), *preloads),
            "LD_AUDIT": _joined(environment.get("LD_AUDIT"), library / AUDIT_LIBRARY),
            "LD_LIBRARY_PATH": _joined(library, environment.get("LD_LIBRARY_PATH")),
            "LIBRARY_PATH": _joined(environment.get("LIBRARY_PATH"), library),
            "PATH": _joined(tools / "bin", environment.get("PATH", os.defpath)),
            "ASAN_OPTIONS": _joined("verify_asan_link_order=0", environment.get("ASAN_OPTIONS")),
            # With the loader's hooks, glibc's tidying for Valgrind frees memory that malloc never gave.
            "VALGRIND_OPTS": f"--run-libc-freeres=no {environment.get('VALGRIND_OPTS', '')}".strip(),
        }
        # MIOpen records which kernels were fastest, and a real GPU must not be given what was timed on the host.
        defaults = {"MIOPEN_USER_DB_PATH": str(cache_folder().absolute() / "miopen")}
        # RCCL's ranks meet over sockets, by default on an interface that other machines can reach.
        defaults["NCCL_SOCKET_IFNAME"] = "lo"
        # hipRTC must use the same headers of clang's as hipcc lists, and not those of the host's clang as well.
        with suppress(InputError):
            if rocm := chosen_rocm(rocm_flags(environment.get("ROCM_PATH", ""))):
                defaults["LLVM_PATH"] = str(rocm.clang_headers.parents[3])
        yield folder, {**defaults, **environment, **ours}


def _joined(*parts: object) -> str:
    return ":".join(str(part) for part in parts if part)
