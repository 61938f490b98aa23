"""Scripts that hold diff2test.py to its promises."""
