"""The bundled declarations of HIP's host functions, against the entry points and against AMD's header."""

import importlib.util
import re
from pathlib import Path

import pytest

from tools import hip_header
from wavetank.hip.entries import all_entries
from wavetank.hip.entry_point import Int, UInt
from wavetank.hip.status import Status
from wavetank.toolchain.headers import host_options
from wavetank.toolchain.tools import bundled_tool, run_tool

PARTS = hip_header.HEADER.parent
OURS = ["-includehip/parts/cxx_library.h", "-includehip/hip_runtime_api.h", "-includehip/library_types.h"]


def ours(*names):
    return re.sub("//.*", "", "".join((PARTS / f"{name}.h").read_text() for name in names))


@pytest.fixture
def amds():
    triton = importlib.util.find_spec("triton") or pytest.skip("AMD's headers come from the triton package")
    return [f"-I{Path(triton.origin).parent / 'backends' / 'amd' / 'include'}", "-D__HIP_PLATFORM_AMD__", *OURS]


def compiled(text, options, folder):
    (folder / "probe").write_text(text)
    command = [*bundled_tool("clang"), "-xc++", *options, *host_options(), "-w", "-S", "-emit-llvm", folder / "probe"]
    return run_tool(list(map(str, command)), "compiling", folder / "probe.ll").decode()


def values(facts, options, folder):
    probe = f"long facts[] = {{{', '.join(f'(long)({fact})' for fact in facts)}}};"
    numbers = re.findall(r"i64 (-?\d+)", re.search("@facts = .*", compiled(probe, options, folder))[0])
    return dict(zip(facts, map(int, numbers), strict=True))


def test_every_entry_point_is_declared():
    assert hip_header.HEADER.read_text() == hip_header.header(), "run python -m tools.hip_header"


def test_the_runtimes_statuses_are_those_of_the_header():
    declared = {name: int(number) for name, number in re.findall(r"(\w+) = (\d+)", ours("host_errors"))}
    assert {each.c_name: each.value for each in Status}.items() <= declared.items()


def test_no_entry_point_reads_more_of_a_parameter_than_the_caller_passes(tmp_path):
    """The upper half of a register that holds an int is arbitrary."""
    known = {name: [each.split(" = ")[0] for each in types] for name, (_, types) in hip_header.prototypes().items()}
    sizes = values(sorted({f"sizeof({each})" for types in known.values() for each in types}), OURS, tmp_path)
    too_wide = []
    for entry in all_entries():
        given = [kind for name, kind in entry.parameters.items() if name not in entry.fixed]
        if (types := known.get(entry.name)) and not entry.name.endswith("Value32"):  # those cut the value to size
            assert len(given) <= len(types), entry.name
            pairs = zip(given, types, strict=False)
            too_wide += [(entry.name, c) for kind, c in pairs if kind not in (Int, UInt) and sizes[f"sizeof({c})"] < 8]
    assert too_wide == []


def test_constants_and_layouts_are_those_of_amds_header(amds, tmp_path):
    text = ours(*(f"host_{name}" for name in ("errors", "device", "memory", "launch", "graph")), "../library_types")
    enums = re.findall(r"^__WT_ENUM\(\w+,(.*?)\);|enum hipError_t \{(.*?)\}", text, re.DOTALL | re.MULTILINE)
    flags = re.findall(r"#define (\w+) [(\d]", ours("host_flags"))
    facts = re.findall(r"(?:hip|HIP_)\w+", str(enums).replace("\\n", " ")) + flags
    for struct, body in re.findall(
        r"^__WT_(?:STRUCT|UNION)\((\w+)\) \{(.*?)\};\n(?! )", text, re.DOTALL | re.MULTILINE
    ):
        body = re.sub(r"(?:struct|union) \{(?:[^{}]|\{[^{}]*\})*\}(?= \w)", "", body)
        fields = re.findall(r"\b([a-zA-Z]\w*)(?:\[\d+\])?[,;]", body)
        facts += [f"sizeof({struct})", *(f"__builtin_offsetof({struct}, {field})" for field in fields)]
        facts += [f"sizeof({struct}::{field})" for field in fields]
    assert len(facts) > 1200 and values(facts, OURS, tmp_path) == values(facts, amds, tmp_path)


def test_functions_are_declared_as_amd_does(amds, tmp_path):
    # C has no overloads, so a second declaration with other types is an error.
    lines = [f"{result} {name}({', '.join(types)});" for name, (result, types) in hip_header.prototypes().items()]
    compiled('extern "C" {' + re.sub(r" = [~\w]+", "", "\n".join(lines)) + "}", amds, tmp_path)


def test_c_can_call_them(tmp_path):
    text = "#include <hip/hip_runtime.h>\nint f(hipDeviceProp_t *p) { return hipGetDeviceProperties(p, 0); }"
    assert "call i32 @hipGetDevicePropertiesR0600" in compiled(text, ["-xc"], tmp_path)
