"""Fuses every block at once, hot or not. `pytest -p engine.fusing` runs any tests that way."""

import pytest

from wavetank.engine.translator import Program


def fuse_everything(monkeypatch):
    translate = Program.translate

    def translate_and_fuse(program, block):
        translate(program, block)
        program.fuse(block)

    monkeypatch.setattr(Program, "translate", translate_and_fuse)


@pytest.fixture(autouse=True)
def everything_fused(monkeypatch):
    fuse_everything(monkeypatch)
