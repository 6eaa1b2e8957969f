"""The passes over assembly text, one in each file. Importing a file enters its pass in the `registry`, and `pipeline`
runs them.
"""

from importlib import import_module
from pkgutil import iter_modules

from wavetank.asm.passes.pipeline import LEVELS, run_passes
from wavetank.asm.passes.registry import PASSES, find_pass

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["LEVELS", "PASSES", "find_pass", "run_passes"]
