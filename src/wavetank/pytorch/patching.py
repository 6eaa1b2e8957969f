"""Replace attributes of other packages for as long as the GPU is shown, whenever their modules are imported."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from wavetank.pytorch.versions import adapting_torch

ABSENT = object()
Replacement = tuple[object, str, object]  # an owner, its attribute, and the new value
Patches = Mapping[str, Callable[[Any], Iterable[Replacement]]]  # by the name of the module that each is given


def replace(stack: ExitStack, owner: Any, name: str, value: object) -> None:
    stack.callback(_set, owner, name, vars(owner).get(name, ABSENT))
    _set(owner, name, value)


def _set(owner: Any, name: str, value: object) -> None:
    if value is ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


def patch_when_imported(stack: ExitStack, patches: Patches) -> None:
    """Importing them here would cost seconds in a program that has no use for them."""
    own = stack.enter_context(ExitStack())

    @adapting_torch()
    def patch(module: ModuleType) -> None:
        for replacement in patches[module.__name__](module):
            replace(own, *replacement)

    for module in filter(None, [sys.modules.get(name) for name in patches]):
        patch(module)
    sys.meta_path.insert(0, watcher := _ImportWatcher(patches, patch))
    stack.callback(sys.meta_path.remove, watcher)


class _ImportWatcher:
    def __init__(self, names: Iterable[str], then: Callable[[ModuleType], None]) -> None:
        self._names, self._then = set(names), then

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: Any) -> None:
        def import_then_patch(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            self._then(module)

        loader.exec_module = import_then_patch


def clear_caches(*names: str) -> None:
    """Of the cached functions in those of these modules that have been imported."""
    for module in filter(None, map(sys.modules.get, names)):
        for value in list(vars(module).values()):
            if hasattr(type(value), "cache_clear") and value.__module__ == module.__name__:
                value.cache_clear()
