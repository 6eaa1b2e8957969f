"""Fuses every block at once, hot or not. `pytest -p engine.fusing` runs any tests that way."""

import pytest

from wavetank.engine.image import CodeCache


def fuse_everything(monkeypatch):
    translate = CodeCache.translate

    def translate_and_fuse(code, block):
        translate(code, block)
        code.fuse(block)

    monkeypatch.setattr(CodeCache, "translate", translate_and_fuse)


@pytest.fixture(autouse=True)
def everything_fused(monkeypatch):
    fuse_everything(monkeypatch)
