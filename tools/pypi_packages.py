"""Other people's Python packages, each set in a folder of its own beside AMD's. The environment is not touched."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tools.rocm_packages import FOLDER, locked

AITER = "amd-aiter==0.1.7.post2.dev18"


def installed(name, *requirements, dependencies=False):
    """The folder, to read or to put on PYTHONPATH."""
    options = [] if dependencies else ["--no-deps", "--no-compile"]
    return _made(name, lambda draft: _pip("install", *options, "--target", draft, *requirements))


def source(name, requirement):
    """The unpacked source distribution, which has the package's tests."""

    def unpack(draft):
        with tempfile.TemporaryDirectory() as folder:
            _pip("download", "--no-deps", "--no-binary", requirement.partition("==")[0], "--dest", folder, requirement)
            with tarfile.open(next(Path(folder).iterdir())) as archive:
                archive.extractall(folder, filter="data")
            next(each for each in Path(folder).iterdir() if each.is_dir()).rename(draft)

    return _made(name, unpack)


def _made(name, make):
    folder = FOLDER / "pypi" / name
    if not folder.exists():
        with locked(f"pypi-{name}"), tempfile.TemporaryDirectory(dir=FOLDER) as parent:
            if not folder.exists():  # another worker may have made it meanwhile
                make(Path(parent, name))
                folder.parent.mkdir(exist_ok=True)
                Path(parent, name).rename(folder)
    return folder


def _pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *words], check=True)
