"""Tests, and the processes that they start, keep out of the user's handler cache."""

import os
from pathlib import Path

os.environ["WAVETANK_CACHE"] = str(Path(__file__).resolve().parents[1] / "build" / "test-cache")

pytest_plugins = ["semantics.executions"]
