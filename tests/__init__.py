"""Lets `python3 -m unittest tests/parsers/test_json.py` find `support`, as discovery does."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent))
