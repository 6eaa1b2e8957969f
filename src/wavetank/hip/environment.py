"""The environment in which a program finds the emulator wherever it looks for a GPU."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from wavetank.hip.protocol import DRIVER_FILES, DRIVER_PATHS_VARIABLE, FOLDER_VARIABLE, NOTES
from wavetank.hip.rocm_tools import VERSION, write_tools
from wavetank.hip.shim.build import AUDIT_LIBRARY, DRIVER_LIBRARY, SONAMES, executable_folder, library_folder
from wavetank.hip.topology import Machine, write_driver_files


@contextmanager
def program_environment(machine: Machine, environment: Mapping[str, str]) -> Iterator[tuple[Path, dict[str, str]]]:
    """Gives a folder that only this user can enter, and the variables with ours added.

    The folder is laid out as ROCm is, since programs look for the rest of ROCm beside its commands.
    """
    with library_folder() as library, executable_folder(is_for_libraries=True) as folder:
        write_tools(machine, folder, environment)
        (folder / "lib").symlink_to(library)
        if rocm := environment.get("ROCM_PATH"):
            (folder / "include").symlink_to(Path(rocm, "include").absolute())
        for name in (NOTES, ".info"):
            (folder / name).mkdir()
        (folder / ".info" / "version").write_text(f"{VERSION}\n")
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
            "PATH": _joined(folder / "bin", environment.get("PATH", os.defpath)),
            "ASAN_OPTIONS": _joined("verify_asan_link_order=0", environment.get("ASAN_OPTIONS")),
        }
        yield folder, {**environment, **ours}


def _joined(*parts: object) -> str:
    return ":".join(str(part) for part in parts if part)
