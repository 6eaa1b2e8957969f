"""The guide to llama.cpp's tests does what it shows. The quick suite leaves it out, for its downloads."""

import os
from contextlib import closing

from docs.pages import ROOT, Reader, blocks_of

from tools.rocm_packages import SID


def test_the_guide(tmp_path):
    SID.install("llama.cpp-tests", "libggml0-backend-hip")  # the reader's shell has no apt
    (tmp_path / "tools").symlink_to(ROOT / "tools")
    with closing(Reader(tmp_path, dict(os.environ))) as reader:
        reader.follow(blocks_of((ROOT / "docs/guides/llama-cpp.md").read_text()))
