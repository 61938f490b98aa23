"""The job, the recipes and the README. These tests may import from ci/."""

import sys

from support import REPOSITORY

sys.path.insert(0, str(REPOSITORY / "ci"))
