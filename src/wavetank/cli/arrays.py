"""The array files of one launch: reading them, and writing the results so that nothing is lost."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.cli.npy import Npy, new_npy, raw_bytes, read_npy
from wavetank.errors import InputError
from wavetank.support import file_kinds
from wavetank.support.files import Output, about, can_replace, check_output, make_folder, real, write_files


@dataclass
class _Array:
    stored: Npy
    seen: NDArray[Any]  # what the kernel gets: a copy only if the layout or the byte order differs
    digest: bytes | None  # None for a new array
    paths: list[Path] = field(default_factory=list)
    views: list[NDArray[Any]] = field(default_factory=list)  # of `seen`, as other types


class Arrays:
    def __init__(self, folder: Path | None, order: str | None) -> None:
        self._folder, self._order = folder, order
        self._arrays: dict[object, _Array] = {}

    def load(self, name: str) -> NDArray[Any]:
        """One file is one array, under however many names."""
        path = Path(name)
        with about(path):
            identity = _identity(path)
            if identity not in self._arrays:
                stored = read_npy(path)
                seen = self._for_kernel(stored.array)
                self._arrays[identity] = _Array(stored, seen, _digest(seen))
        self._arrays[identity].paths.append(path)
        return self._arrays[identity].seen

    def load_as(self, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
        """For a type that the file has no name for, such as an fp8 one."""
        if not Path(name).exists():
            raise InputError(
                f"{name}: no such file; to make a new array, give its shape too, as in NAME.npy=TYPE:SHAPE"
            )
        array = self.load(name)
        if array.dtype.itemsize != dtype.itemsize or (array.dtype.kind not in "Vu" and array.dtype != dtype):
            raise InputError(f"{name} holds {array.dtype}; only raw bytes or unsigned integers as wide can be {dtype}")
        views = self._arrays[_identity(Path(name))].views
        views.append(array.view(dtype))
        return views[-1]

    def create(self, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        path = Path(name)
        with about(path):
            identity = _identity(path)
            if identity in self._arrays:
                raise InputError("an earlier argument is this file too, so it cannot be made afresh here")
            stored = new_npy(dtype, shape)
        self._arrays[identity] = _Array(stored, stored.array, None, [path])
        return stored.array.view(dtype)  # the file may have no name for it, but the parameter is checked against it

    def _for_kernel(self, array: NDArray[Any]) -> NDArray[Any]:
        if not array.flags.c_contiguous and self._order is None:
            raise InputError(
                "it is in Fortran order, as a transposed array is saved. "
                "Add --order C for the kernel to see it row-major, or --order stored to keep it column-major"
            )
        return array.astype(array.dtype.newbyteorder("="), order="C" if self._order == "C" else "K", copy=False)

    def prepare(self) -> None:
        """Find out before the launch, which may be long, whether its results can be kept."""
        if self._folder is not None:
            with about(self._folder):
                existing = next(path for path in (self._folder, *self._folder.absolute().parents) if path.exists())
                if not existing.is_dir() or not os.access(existing, os.W_OK):
                    raise InputError("not a folder that can be written to")
        owners: dict[Path, _Array] = {}
        for array in self._arrays.values():
            for path in self._destinations(array):
                if can_replace(path):
                    check_output(path, file_kinds.ARRAY)
                with about(path):
                    if owners.setdefault(real(path), array) is not array:
                        raise InputError("two different arrays would be written here; rename one")
                    if can_replace(path) or (self._folder is not None and not self._folder.exists()):
                        continue
                    if array.digest is None or self._folder is not None:
                        raise InputError("cannot be written: it is read-only, or its folder is missing or read-only")
                    for each in (array.seen, *array.views):
                        each.flags.writeable = False

    def read_only_notes(self) -> list[str]:
        locked = ", ".join(str(array.paths[0]) for array in self._arrays.values() if not array.seen.flags.writeable)
        return [f"  {locked} cannot be written back; -o DIR puts results elsewhere"] if locked else []

    def results(self) -> dict[Path, Npy]:
        results: dict[Path, Npy] = {}
        for array in self._arrays.values():
            changed = array.digest is None or array.digest != _digest(array.seen)
            if changed and array.seen is not array.stored.array:
                array.stored.array[...] = array.seen
            for path in self._destinations(array):
                # What an earlier run left in the folder must not pass for this run's result.
                is_left_over = path.exists() and not any(map(path.samefile, filter(Path.exists, array.paths)))
                if changed or is_left_over:
                    results[path] = array.stored
        return results

    def inputs_among(self, destinations: Iterable[Path]) -> list[str]:
        inputs = {real(path) for array in self._arrays.values() if array.digest is not None for path in array.paths}
        return [str(path) for path in destinations if real(path) in inputs]

    def write(self, results: Mapping[Path, Npy]) -> list[str]:
        if self._folder is not None and (inputs := self.inputs_among(results)):
            raise InputError(f"nothing was written: -o leaves inputs alone, but {inputs[0]} is one; use another folder")
        if results and self._folder is not None:
            make_folder(self._folder)
        write_files(Output(path, file_kinds.ARRAY, npy.write) for path, npy in results.items())
        return [str(path) for path in results]

    def _destinations(self, array: _Array) -> list[Path]:
        destinations = (path if self._folder is None else self._folder / path.name for path in array.paths)
        return list({real(path): path for path in destinations}.values())


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else real(path)


def _digest(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(raw_bytes(array)).digest()
