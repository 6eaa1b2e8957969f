"""Doing all that can be done with a kernel, whatever its file says about it."""

from contextlib import ExitStack, suppress
from functools import cache

from fuzz.guards import guarded
from runtime.building import assembled

import wavetank as wt
from wavetank.profile.code_summary import resources_of
from wavetank.runtime.signature import explicit_arguments

OBSERVED = [{}] * 5 + [{"check": True}] * 2 + [{"profile": True}, {"check": True, "profile": True}]


@cache
def compile_observers():
    assembled("ds_write_b32 v0, v0").launch(grid=1, block=64, lds=256, check=True, profile=True)


def inspect(kernel):
    code, details = kernel._loaded.code, kernel._loaded.info
    assert kernel.disassemble() and kernel.unsupported is not None
    resources_of(details, code.target, details.max_workgroup_size, 0)
    with suppress(wt.Error):
        str(kernel.check(strict=True))


def launch(chance, kernel):
    details = kernel._loaded.info
    options = {"grid": details.cluster_dims or chance.choice([1, 3, (2, 2, 2)]), "lds": chance.choice([0, 4096])}
    options["block"] = details.required_workgroup_size or chance.choice([1, 64, (5, 4, 3), details.max_workgroup_size])
    with ExitStack() as stack:
        arguments = [
            stack.enter_context(guarded(chance, 4096)) if each.kind == "global_buffer" else bytes(each.size)
            for each in explicit_arguments(details) or ()
        ]
        run = kernel.launch(*arguments, **options, **chance.choice(OBSERVED), max_instructions=20_000)
        return str(run.findings), str(run.profile)
