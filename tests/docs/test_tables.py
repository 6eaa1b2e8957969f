"""Facts about instructions and targets are looked up, and not worked out again from a name or a number."""

import ast
from pathlib import Path

import wavetank

SOURCE = Path(wavetank.__file__).parent
DISSECTORS = {"startswith", "endswith", "split", "rsplit", "partition", "rpartition", "removeprefix", "removesuffix"}
MATCHERS = {"match", "fullmatch", "search", "findall", "sub", "split"}


def is_named(node, name):
    node = node.value if isinstance(node, ast.NamedExpr) else node
    return name in (getattr(node, "id", None), getattr(node, "attr", None))


def dissects_a_mnemonic(node):
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr=method), args=arguments):
            is_dissected = method in DISSECTORS and is_named(owner, "mnemonic")
            return is_dissected or (method in MATCHERS and any(is_named(each, "mnemonic") for each in arguments))
        case ast.Call(func=function):
            return is_named(function, "Family")
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[whole]) | ast.Subscript(value=whole):
            return is_named(whole, "mnemonic")
    return False


def compares_a_generation(node):
    sides = (node.left, *node.comparators) if isinstance(node, ast.Compare) else ()
    return any(is_named(each, "generation") for each in sides)


def lines_where(offends, outside):
    paths = (path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] not in outside)
    found = ((path, node) for path in paths for node in ast.walk(ast.parse(path.read_text())))
    return sorted({f"{path.relative_to(SOURCE)}:{node.lineno}" for path, node in found if offends(node)})


def test_only_isa_and_semantics_test_part_of_a_mnemonic():
    assert lines_where(dissects_a_mnemonic, outside=("isa", "semantics")) == []


def test_only_the_encodings_compare_generations():
    assert lines_where(compares_a_generation, outside=("isa",)) == []


def test_each_way_to_dissect_a_mnemonic_is_noticed():
    wrong = ['x.mnemonic.startswith("s_")', '"f64" in mnemonic', "P.fullmatch(mnemonic)", "mnemonic[-2:]", 'Family("")']
    right = ['mnemonic == "s_nop"', "mnemonic in NAMES", "TABLE[mnemonic]"]
    assert [each for each in wrong + right if any(map(dissects_a_mnemonic, ast.walk(ast.parse(each))))] == wrong
