"""Only `target` may tell GPUs apart by name. The rest of the package asks for a feature."""

import ast
import re
from pathlib import Path

import pytest

import wavetank

PACKAGE = Path(wavetank.__file__).parent
NAME_OR_PATTERN = re.compile(r"\S*gfx[\d(\[]\S*")  # a message has spaces in it
TARGETS_NAME = re.compile(r"(.*[._])?target\.(name|isa)")


def name_tests(source):
    """The lines that spell a name other than as a default, or that look for something in a target's name."""
    tree = ast.parse(source)
    defaults = {
        node.value for node in ast.walk(tree) if isinstance(node, ast.Assign) and "DEFAULT" in ast.unparse(node.targets)
    }
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if NAME_OR_PATTERN.fullmatch(text) and node not in defaults:
                yield node.lineno
            case ast.Attribute(name, "startswith" | "endswith") | ast.Compare(ast.Constant(), [ast.In()], [name]):
                if TARGETS_NAME.fullmatch(ast.unparse(name)):
                    yield node.lineno


def test_no_name_is_tested_outside_target():
    paths = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE / "target"]
    sources = {path: text for path in paths if re.search(r"gfx|target\.(name|isa)", text := path.read_text())}
    assert len(sources) > 10
    assert [f"{path}:{line}" for path, text in sources.items() for line in name_tests(text)] == []


@pytest.mark.parametrize(
    "source",
    [
        'target.name == "gfx942"',
        'SIZES = {"gfx90a": 4}',
        're.match("gfx(11|12)", name)',
        'code.target.isa.endswith("50")',
        '"generic" in wave.target.name',
    ],
)
def test_each_way_of_testing_one_is_noticed(source):
    assert list(name_tests(source)) == [1]
