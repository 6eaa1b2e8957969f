"""AMD's own programs, which `make test-rocm` runs. They are too large and slow for the quick suite."""

import os

if not os.environ.get("WAVETANK_ROCM"):
    collect_ignore_glob = ["test_*.py"]
