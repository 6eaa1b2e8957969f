"""No files import each other in a circle, even inside a function or for a type."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_circle():
    graph = grimp.build_graph("wavetank", cache_dir=None)
    try:
        TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))
