"""Packaging, and the scripts in ci/. These tests may import from ci/."""

import sys

from support import REPOSITORY

sys.path.insert(0, str(REPOSITORY / "ci"))
