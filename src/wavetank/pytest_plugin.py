"""The pytest plugin. Every pytest run loads it, so Triton and torch are imported only when a test needs them."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pytest

from wavetank import InputError, Run
from wavetank.target import MAIN_TARGETS, target_named

_DEFAULT_TARGET = "gfx942"
_CHECKED_RUNS = pytest.StashKey[list[Run]]()
_TARGETS_HELP = f"the GPUs to emulate, such as gfx942,gfx1201, or all (default: {_DEFAULT_TARGET})"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wavetank", "emulated AMD GPUs")
    group.addoption("--wavetank-target", action="append", metavar="GFX[,GFX...]", help=_TARGETS_HELP)
    group.addoption(
        "--wavetank-every-test",
        action="store_true",
        help="give every test the wavetank_target fixture, and emulate while tests are collected",
    )
    group.addoption("--wavetank-no-check", action="store_true", help="launch without the checks, which is quicker")
    parser.addini("wavetank_targets", _TARGETS_HELP, type="args")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A suite written for a GPU asks about it as its modules are imported, conftest.py included."""
    options = early_config.known_args_namespace
    if options.wavetank_every_test:
        if find_spec("torch"):
            import_module("torch")
        session = ExitStack()
        early_config.add_cleanup(session.close)
        try:
            session.enter_context(_emulating(_chosen_targets(early_config, options.wavetank_target)[0], {}))
        except InputError as error:
            raise pytest.UsageError(f"wavetank: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    _chosen_targets(config, config.option.wavetank_target)  # a misspelt name stops the run at once
    config.addinivalue_line(
        "markers", "wavetank(*targets, **options): run only on these targets, with these options of emulate()"
    )
    if config.option.wavetank_every_test:
        config.addinivalue_line("usefixtures", "wavetank_target")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "wavetank_target" in metafunc.fixturenames:
        targets = _chosen_targets(metafunc.config, metafunc.config.option.wavetank_target)
        metafunc.parametrize("_wavetank_emulation", targets, indirect=True)


@pytest.fixture
def _wavetank_emulation(request: pytest.FixtureRequest) -> Iterator[tuple[str, list[Run]]]:
    # pytest cannot repeat a unittest.TestCase, so that gets the first target.
    target = (
        getattr(request, "param", None) or _chosen_targets(request.config, request.config.option.wavetank_target)[0]
    )
    options: dict[str, Any] = {}
    for marker in request.node.iter_markers("wavetank"):
        if marker.args and target not in _target_names(marker.args):
            pytest.skip(f"only for {', '.join(marker.args)}")
        options = {**marker.kwargs, **options}
    # A test that sets `check` itself is left to judge its findings.
    is_checked = not request.config.option.wavetank_no_check and "check" not in options
    with _emulating(target, {**options, "check": True} if is_checked else options) as runs:
        if is_checked:
            request.node.stash[_CHECKED_RUNS] = runs
        yield target, runs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        yield
    finally:  # a finding may be why the test has failed already
        runs = item.stash.get(_CHECKED_RUNS, [])
        if reports := dict.fromkeys(str(run.findings) for run in runs if run.findings):
            pytest.fail("\n\n".join(reports), pytrace=False)


@pytest.fixture
def wavetank_target(_wavetank_emulation: tuple[str, list[Run]]) -> str:
    """The name of an emulated GPU, on which Triton launches. The test runs once for each --wavetank-target."""
    return _wavetank_emulation[0]


@pytest.fixture
def wavetank_runs(wavetank_target: str, _wavetank_emulation: tuple[str, list[Run]]) -> list[Run]:
    """A list that gets one Run for each Triton launch of the test."""
    return _wavetank_emulation[1]


@contextmanager
def _emulating(target: str, options: dict[str, Any]) -> Iterator[list[Run]]:
    if find_spec("triton") is None:
        yield []
        return
    from wavetank.triton import emulate

    with ExitStack() as stack:
        if sys.modules.get("torch"):
            from wavetank.triton.torch_cuda import stand_in_gpu

            stack.enter_context(stand_in_gpu(target_named(target)))
        yield stack.enter_context(emulate(target, **options))


def _chosen_targets(config: pytest.Config, on_command_line: list[str] | None) -> list[str]:
    try:
        return _target_names(on_command_line or config.getini("wavetank_targets") or [_DEFAULT_TARGET])
    except InputError as error:
        raise pytest.UsageError(f"wavetank: {error}") from None


def _target_names(lists: Iterable[str]) -> list[str]:
    names: list[str] = []
    for word in " ".join(lists).replace(",", " ").split() or [""]:
        if word == "all":
            names += MAIN_TARGETS
        elif (target := target_named(word)).covers:
            raise InputError(f"{target.name} is not one GPU; choose from {', '.join(target.covers)}")
        else:
            names.append(target.name)
    return list(dict.fromkeys(names))
