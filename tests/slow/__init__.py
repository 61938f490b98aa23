"""The tests that only CI runs. They may import from ci/."""

import sys

from support import REPOSITORY

sys.path.insert(0, str(REPOSITORY / "ci"))
