"""Fuses every block at once, hot or not. `pytest -p engine.fusing` runs any tests that way."""

from contextlib import suppress

import pytest

import wavetank as wt
from wavetank.engine.image import CodeCache
from wavetank.isa.properties import Flow, properties_of

MOST_AHEAD = 24


def fuse_everything(monkeypatch):
    translate = CodeCache.translate

    def translate_and_fuse(code, first):
        """The blocks that it leads to are translated too, so that there are several to fuse together."""
        translate(code, first)
        blocks, declared = [first], code.translator.declared
        for block in blocks:
            if block in code._warmths and len(blocks) < MOST_AHEAD:
                translated = code._warmths[block].block
                if properties_of(code.translator.instruction_at(translated.calls[-1].offset)).flow is Flow.END:
                    continue
                for successor in [each for each in dict.fromkeys(code._successors(translated)) if each not in blocks]:
                    declared.setdefault(code._place(successor)[0], declared[code._place(first)[0]])
                    with suppress(wt.Error):
                        translate(code, successor)
                        blocks.append(successor)
        for block in blocks:
            code.fuse(block)

    monkeypatch.setattr(CodeCache, "translate", translate_and_fuse)


@pytest.fixture(autouse=True)
def everything_fused(monkeypatch):
    fuse_everything(monkeypatch)
