"""`wavetank exec` puts this folder on PYTHONPATH, so every Python under it runs this file as it starts.

That may be any Python, with or without wavetank. Nothing is imported here until the program imports Triton, torch or
CuPy.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _ImportWatcher:
    """Lets the usual finders find Triton, torch and CuPy, and steps in when each has been imported."""

    def __init__(self, settings: str) -> None:
        self._settings = settings

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ("triton", "torch", "cupy"):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: Any) -> None:
        def import_then_emulate(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            if module.__name__ == "cupy":
                return self._adapt_cupy(module)
            try:
                self._emulate(module.__name__)
            except Exception:
                # This Python may lack wavetank, so the names are those of runtime/exec_reports.py, spelled out.
                open(f"{os.environ['WAVETANK_MAILBOX']}/{os.getpid()}.no-device", "w").close()
                raise

        loader.exec_module = import_then_emulate

    def _adapt_cupy(self, cupy: ModuleType) -> None:
        import json
        from importlib.machinery import SourceFileLoader

        if json.loads(self._settings)["options"]["check"]:
            adapter = type(sys)("_wavetank_cupy")
            SourceFileLoader(adapter.__name__, f"{os.path.dirname(__file__)}/_wavetank_cupy.py").exec_module(adapter)
            adapter.replace_pool(cupy)

    def _emulate(self, latest: str) -> None:
        import json
        from importlib.util import find_spec

        if find_spec("wavetank") is None:
            # Programs take an ImportError to mean that there is no Triton, and would go on without their kernels.
            raise RuntimeError(f"wavetank exec needs wavetank installed for {sys.executable}, from its clone")
        settings = json.loads(self._settings)
        if (devices := settings.pop("devices", 1)) > 1:
            raise RuntimeError(f"wavetank shows {latest} only one GPU; run this program without --devices {devices}")
        if choice := settings.pop("debug", None):
            from wavetank.runtime.debug_choice import DebugChoice
            from wavetank.runtime.launch_hooks import HOOKS

            HOOKS[:] = HOOKS or [DebugChoice(*choice)]
        if latest == "triton":
            from wavetank.triton.whole_program import emulate_from_now_on

            settings.pop("throughput", None)  # it is of HIP's dispatches
            emulate_from_now_on(**settings)
        else:
            from wavetank.pytorch.gpu import show_gpu_from_now_on

            show_gpu_from_now_on(settings)


def _run_the_file_that_this_one_hides() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [each for each in sys.path if each != folder]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if "WAVETANK_TRITON" in os.environ:
    sys.meta_path.insert(0, _ImportWatcher(os.environ["WAVETANK_TRITON"]))
_run_the_file_that_this_one_hides()
