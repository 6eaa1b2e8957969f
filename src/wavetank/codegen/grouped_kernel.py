"""A generated kernel for a `GroupedGemm`, whose launch writes the groups' table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wavetank import api
from wavetank.codegen.aliasing import check_group_results
from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.emit.kernel_file import DTYPES
from wavetank.codegen.gemm.group_table import record_size
from wavetank.codegen.gemm.grouped import GroupedGemm, arrays_by_group, common, errors_about_group, in_group
from wavetank.codegen.gemm.operands import SIZES
from wavetank.codegen.gemm.problem import Gemm
from wavetank.codegen.kernel import OPTIONAL_ARRAYS, Dispatches, GeneratedKernel, described_arguments
from wavetank.codegen.launch_arguments import bind
from wavetank.errors import InputError
from wavetank.runtime.kernargs import array_buffer
from wavetank.runtime.options import whole_number

if TYPE_CHECKING:
    from wavetank.debugger.session import Debugger

_MOST_TILES = (1 << 31) - 1
_GRID = (
    "Any number of workgroups along x, so the sizes need not be known. It is best at least the number of tiles, the "
    "sum over the groups of ceil(m / tile[0]) * ceil(n / tile[1]) * batches, which must be under 2**31."
)


class GroupedKernel(GeneratedKernel):
    problem: GroupedGemm

    def launch(self, groups: Iterable[Sequence[Any]], *, workgroups: int | None = None, **keywords: Any) -> api.Run:
        """Compute each (a, b, out) in place, in one dispatch. There may be any number of them, of any sizes.

        The keywords are those of a GEMM's launch. An array, `alpha` or `beta` is shared by all the groups, unless a
        list has one for each. `workgroups` fixes the grid, as a program must that does not know the sizes.
        """
        return self._launch(self._values(groups, workgroups, keywords), keywords)

    def debug(self, groups: Iterable[Sequence[Any]], *, workgroups: int | None = None, **keywords: Any) -> "Debugger":
        """As `launch`, but in the debugger."""
        return self._debug(self._values(groups, workgroups, keywords), None, keywords)

    def _values(
        self, groups: Iterable[Sequence[Any]], workgroups: int | None, keywords: dict[str, Any]
    ) -> dict[str, Any]:
        """Takes its own from the keywords. `groups` has each one's arguments, which are yet to be put in a table."""
        own = {name: keywords.pop(name, None) for name in (*OPTIONAL_ARRAYS, "beta")}
        own["alpha"], bounds = keywords.pop("alpha", 1), keywords.pop("activation_args", None)
        kind, records = common(self.problem), []
        for number, arrays in enumerate(arrays_by_group(groups, own)):
            alpha, beta = arrays.pop("alpha"), arrays.pop("beta")
            with errors_about_group(number):
                records.append(bind(kind, arrays, alpha, beta, bounds))
        check_group_results(records, contraction_of(kind).tensors)
        grid = None if workgroups is None else whole_number("workgroups", workgroups, 1, _MOST_TILES)
        return {"groups": records, "group_count": len(records), "workgroups": grid}

    def _calls(self, values: dict[str, Any], keywords: dict[str, Any]) -> Any:
        buffers = []

        def address(array: Any, name: str) -> int:
            buffers.append(array_buffer(array, name))
            return buffers[-1].address

        table = group_table(values["groups"], self._table_layout(), address)
        calls, options = super()._calls(values | {"groups": table, "sizes": values["groups"]}, keywords)
        ((_, geometry),) = calls
        geometry["buffers"] = [*geometry.get("buffers", ()), *buffers]
        return calls, options

    def _can_sample(self, dispatches: Dispatches) -> bool:
        """Dies have different groups, so none stands for the rest."""
        return False

    def _dispatches(self, values: Mapping[str, Any]) -> Dispatches:
        groups, (rows, columns) = values.get("sizes", map(_sizes, self.problem.groups)), self._solution.tiling.size
        counts = [-(-each["m"] // rows) * -(-each["n"] // columns) * each["batches"] for each in groups]
        if sum(counts) > _MOST_TILES:
            raise InputError(f"the groups have {sum(counts):,} tiles, and the limit is {_MOST_TILES:,}")
        grid = values.get("workgroups") or max(sum(counts), 1)
        return self._within_grid(Dispatches([{"workgroups": grid, "group_count": len(counts)}]))

    def _table_layout(self) -> dict[str, Any]:
        record = self._file.record
        assert record
        return {"group_arguments": described_arguments(record), "group_size": record_size(record)}

    def description(self) -> dict[str, Any]:
        found = {name: value for name, value in super().description().items() if name != "sizes"}
        return found | self._table_layout() | {"grid": _GRID, "groups": list(map(_sizes, self.problem.groups))}


def group_table(
    groups: Sequence[Mapping[str, Any]], description: Mapping[str, Any], address: Callable[[Any, str], int]
) -> Any:
    """Its bytes. `address` says where the kernel will find an array, which it is given with a name."""
    table = np.zeros((len(groups), description["group_size"]), np.uint8)
    for each in description["group_arguments"]:
        name, values = each["name"], [group[each["name"]] for group in groups]
        if each["type"] == "pointer":
            values = [0 if array is None else address(array, in_group(name, n)) for n, array in enumerate(values)]
        table[:, each["offset"] :][:, : each["size"]].view(DTYPES[each["type"]])[:, 0] = values
    return table


def _sizes(gemm: Gemm) -> dict[str, int]:
    return {name: getattr(gemm, name) for name in SIZES}
