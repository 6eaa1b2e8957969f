"""A real library with code for every target: the JAX plugin for ROCm, installed on first use."""

import subprocess
import sys
from pathlib import Path

_PACKAGE = "jax-rocm7-pjrt==0.12.0"
_FOLDER = Path(__file__).parents[1] / "build" / "corpus"


def corpus_library() -> Path:
    library = _FOLDER / "jax_plugins" / "xla_rocm7" / "xla_rocm_plugin.so"
    if not library.exists():
        # Nothing in it is run, so the wheel for x86 Linux serves on any machine.
        options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--platform=manylinux_2_27_x86_64"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, f"--target={_FOLDER}", _PACKAGE], check=True)
    return library
