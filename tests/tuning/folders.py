"""For tests of the commands that read a search's folder."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from wavetank.support import pools


@contextmanager
def in_this_process(_):
    with ThreadPoolExecutor(1) as executor:
        yield pools.Pool(executor, lambda: 1)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def own_row(types, alpha="Float", scales="", indices="Alik_Bljk", file="Own"):
    """A row of hipBLASLt's master file that leads to kernels for one type of problem, nested as Debian's are."""
    values = {"TypesEqual": types, "ActivationComputeType": alpha, "UseScaleAB": scales, "GroupedGemm": False}
    predicate = {"type": "And", "value": [{"type": name, "value": value} for name, value in values.items()]}
    rows = [{"predicate": predicate, "library": {"type": "Placeholder", "value": file}}]
    by_operation = {f"Contraction_l_{indices}_Cijk_Dijk": {"type": "Problem", "rows": rows}}
    return {
        "predicate": {"type": "AMDGPU", "value": {"type": "Processor", "value": "gfx942"}},
        "library": {"type": "ProblemMap", "property": {"type": "OperationIdentifier"}, "map": by_operation},
    }
