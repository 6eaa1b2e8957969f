"""A plugin that finds the loads and stores that touch the most 64-byte lines of memory."""

from collections import Counter
from pathlib import Path

import numpy as np

import wavetank as wt


class LineCounter(wt.Plugin):
    def begin(self, dispatch):
        self.sites, self.lines = dispatch.sites, Counter()

    def observe(self, batch):
        for access in batch.memory[batch.memory["space"] == "global"]:
            addresses = access["addresses"]
            self.lines[access["site"]] += len(np.unique(addresses[addresses != 0] // 64))

    def end(self):
        for site, count in self.lines.most_common(3):
            print(f"{count:6} lines  {self.sites[site].instruction}")


kernel = wt.compile(Path(__file__).with_name("vadd.hip"), target="gfx942")["vadd"]
a, b, out = np.ones((3, 1024), np.float32)
kernel.launch(a, b, out, 1024, grid=4, block=256, plugins=[LineCounter()])
