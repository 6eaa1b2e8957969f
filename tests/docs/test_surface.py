"""What is public stays for good: these lists may grow, and a signature may gain an optional parameter, but no more."""

import dataclasses
import inspect
from operator import attrgetter

import pytest
import typer

import wavetank as wt
from wavetank.checks.findings import Finding
from wavetank.checks.kinds import KINDS
from wavetank.cli import app
from wavetank.codegen.kernel import ConvKernel, GemmKernel

EXPORTS = """Conv Error Gemm GroupedGemm InputError Kernel KernelFault Module Plugin Run UnsupportedError
    address compile generate load optimize"""
SIGNATURES = {
    "address": "array",
    "compile": "source, target, flags=(), compiler=None, *, rocm=None",
    "generate": "problem, target, params=None, *, table=None",
    "load": "source, target=None",
    "optimize": "assembly, target, passes=('O2',), waves=None, *, wave_size=None, allow_unknown=False, emit=None",
    "Conv": "*, x_shape, w_shape, stride=1, padding=0, dilation=1, groups=1, direction='forward', x_type='f16', "
    "w_type='f16', out_type='f16', x_layout='NCHW', w_layout='NCHW', out_layout='NCHW', bias_type=None, "
    "activation=None",
    "Conv.like": "x, w, out, *, stride=1, padding=0, dilation=1, groups=1, direction='forward', bias=None, "
    "activation=None",
    "Gemm": "*, m, n, k, batches=1, a_type='f16', b_type='f16', out_type='f16', a_order='row', b_order='row', "
    "out_order='row', c_type=None, c_order=None, bias_type=None, bias_along='n', activation=None, scale_orders=None, "
    "scale_a_block=None, scale_b_block=None, has_scale_c=False, has_scale_out=False, alpha_vector_type=None, "
    "alpha_vector_along='m', compute_type=None",
    "Gemm.like": "a, b, out, *, c=None, bias=None, activation=None, scale_a=None, scale_b=None, scale_c=None, "
    "scale_out=None, alpha_vector=None, compute_type=None",
    "GroupedGemm": "groups",
    "GroupedGemm.like": "groups, **keywords",
    "Kernel.check": "checks=True, *, suppressions=None, strict=False",
    "Kernel.debug": "*arguments, grid, block, cluster=None, lds=0, buffers=(), **options",
    "Kernel.disassemble": "",
    "Kernel.estimate": "*arguments, grid, block, cluster=None, lds=0, buffers=(), model=None, max_instructions=None",
    "Kernel.launch": "*arguments, grid, block, cluster=None, lds=0, threads=None, max_instructions=None, "
    "numerics='fast', schedule=None, check=False, suppressions=None, profile=False, plugins=(), buffers=()",
    "Module.variable": "name",
    "Plugin.begin": "dispatch",
    "Plugin.observe": "batch",
    "Plugin.end": "",
}
_SOURCE = "--target --flags --compiler --rocm --json"
_GENERATOR = "--target --param --perf_config --table --emit --no-run --threads --check --profile --model --save-profile"
_FINDINGS = "--sarif --save-suppressions"
COMMANDS = {
    "run": f"{_SOURCE} --grid --block --lds --output -o --order --threads --max-instructions --check --checks "
    "--suppressions --profile --estimate --model --save-profile --artifacts --baseline --fail-on --numerics "
    f"--schedule {_FINDINGS}",
    "exec": "--target --flags --rocm --threads --max-instructions --check --checks --suppressions --profile --model "
    "--estimate --artifacts --throughput --dump --dump-kernel --dump-dispatch --autotune --json --numerics --devices "
    f"--schedule {_FINDINGS} --debug --debug-kernel --debug-dispatch --debug-commands --dap",
    "debug": f"{_SOURCE} --grid --block --lds --output -o --order --max-instructions --check --checks --suppressions "
    "--numerics --schedule --command -x --ex --batch --dap",
    "info": f"{_SOURCE} --block --lds",
    "disasm": _SOURCE,
    "check": f"{_SOURCE} --checks --suppressions --strict --limit --jobs --scheduler {_FINDINGS}",
    "compare": f"{_SOURCE} --kernel --fail-on --artifacts",
    "model": "--target --json",
    "opt": "--target --arch --pass --output -o --waves --NumWaves --wave-size --allow-unknown --emit --print-after "
    "--list-passes --verify --grid --block --lds --max-instructions --schedule --json",
    "gemm": f"{_GENERATOR} --json --numerics --schedule {_FINDINGS}",
    "conv": f"{_GENERATOR} --json --numerics --schedule {_FINDINGS}",
    "tune": "--target --output -o --keep --dry-run --jobs --scheduler --json",
    "measure": "--device --hip --json",
    "export": "--for --output -o --rocm --handle-per-stream --jobs --json",
}


def signature(function):
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return str(inspect.Signature([each for each in parameters if each.name != "self"]))[1:-1]


def test_exports_and_signatures():
    assert sorted(wt.__all__) == EXPORTS.split()
    assert {name: signature(attrgetter(name)(wt)) for name in SIGNATURES} == SIGNATURES
    assert signature(GemmKernel.launch) == (
        "a, b, out, *, c=None, bias=None, scale_a=None, scale_b=None, scale_c=None, scale_out=None, "
        "alpha_vector=None, alpha=1, beta=None, activation_args=None, **options"
    )
    assert signature(ConvKernel.launch) == "x, w, out, *, bias=None, activation_args=None, **options"
    assert all(issubclass(each, wt.Error) for each in (wt.InputError, wt.KernelFault, wt.UnsupportedError))


def test_the_fields_of_results():
    runs, findings = (" ".join(sorted(each.name for each in dataclasses.fields(kind))) for kind in (wt.Run, Finding))
    assert runs == "findings instructions profile seconds"
    assert findings == "address also count device first fix instruction kernel kind message other source stack time"
    assert (
        " ".join(sorted(KINDS))
        == "barrier descriptor global-race hazard lane-conflict lds-race leak missing-wait nan out-of-bounds "
        "stale-read stream-race type-mismatch uninitialized unwritten-copy"
    )


def test_what_problems_have_besides_their_fields():
    def others(kind):
        return {name for name in vars(kind) if name[0] != "_"} - {each.name for each in dataclasses.fields(kind)}

    assert others(wt.Gemm) == {"like", "operations", "shape"}
    assert others(wt.GroupedGemm) == {"like", "operations"}
    assert others(wt.Conv) == {"like", "operations", "shape", "out_shape"}


def test_the_triton_package():
    package = pytest.importorskip("wavetank.triton")
    assert {name: signature(getattr(package, name)) for name in package.__all__} == {
        "emulate": "target, **options",
        "tensor": "array",
    }


def test_commands_and_their_flags():
    commands = typer.main.get_command(app).commands
    flags = {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        for name, command in commands.items()
    }
    assert flags == {name: set(text.split()) for name, text in COMMANDS.items()}
    assert all(command.help and all(each.help for each in command.params) for command in commands.values())


def test_the_pytest_plugins_options(pytestconfig):
    assert sorted(name for name in vars(pytestconfig.option) if name.startswith("wavetank")) == [
        "wavetank_autotune",
        "wavetank_checks",
        "wavetank_debug",
        "wavetank_dump",
        "wavetank_every_test",
        "wavetank_no_check",
        "wavetank_sarif",
        "wavetank_save_suppressions",
        "wavetank_suppressions",
        "wavetank_target",
    ]
