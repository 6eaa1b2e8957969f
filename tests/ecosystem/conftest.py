"""Other people's software with the default checks, which `make test-ecosystem` runs. It is installed on first use."""

import os

if not os.environ.get("WAVETANK_ECOSYSTEM"):
    collect_ignore_glob = ["test_*.py"]
