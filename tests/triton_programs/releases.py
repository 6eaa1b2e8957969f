"""What the tests use that older releases of Triton lack. tests/ecosystem runs them on each."""

from importlib import import_module

import pytest
import triton

from wavetank.triton.versions import RELEASE

_GFX1250 = "cdna5" if RELEASE >= (3, 8) else "gfx1250"
cdna5 = import_module(f"triton.experimental.gluon.language.amd.{_GFX1250}")
cdna5_host = import_module(f"triton.experimental.gluon.amd.{_GFX1250}")


def needs(release, feature):
    if release > RELEASE:
        pytest.skip(f"Triton {triton.__version__} lacks {feature}")
