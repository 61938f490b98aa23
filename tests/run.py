"""Run the tests on every core, a class at a time, and report as `python3 -m unittest` does.

python3 tests/run.py [DIRECTORY]    # default: all the tests
"""

import argparse
import functools
import io
import sys
import time
import unittest
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent


def cases_in(suite):
    for test in suite:
        yield from cases_in(test) if isinstance(test, unittest.TestSuite) else [test]


@functools.cache
def classes(directory):
    """The cases of each class. The quick ones, which sort first, come last to fill the cores."""
    top = TESTS if directory.is_relative_to(TESTS) else directory
    found = {}
    for case in cases_in(unittest.TestLoader().discover(str(directory), top_level_dir=str(top))):
        found.setdefault(type(case), []).append(case)
    return list(reversed(found.values()))


def run_class(directory, number):
    """How many tests ran, failed and were skipped, and the report of the failures."""
    report = io.StringIO()
    suite = unittest.TestSuite(classes(directory)[number])
    result = unittest.TextTestRunner(report, verbosity=0).run(suite)
    failed = len(result.failures + result.errors + result.unexpectedSuccesses)
    return result.testsRun, failed, len(result.skipped), report.getvalue() if failed else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", nargs="?", type=Path, default=TESTS)
    directory, start = parser.parse_args().directory.resolve(), time.monotonic()
    if not directory.is_dir() or not classes(directory):
        parser.error(f"there are no tests in {directory}; name a folder of tests, or none")
    with ProcessPoolExecutor() as pool:
        numbers, results = range(len(classes(directory))), []
        for result in pool.map(functools.partial(run_class, directory), numbers):
            print("F" if result[1] else ".", end="", flush=True)
            results.append(result)
    ran, failed, skipped, reports = zip(*results)
    print("\n" + "".join(reports))
    print(f"Ran {sum(ran)} tests in {time.monotonic() - start:.0f}s\n")
    print(f"{'FAILED' if any(failed) else 'OK'} (failures={sum(failed)}, skipped={sum(skipped)})")
    return 1 if any(failed) else 0


if __name__ == "__main__":
    sys.exit(main())
