"""Run the tests on every core, a class at a time, and report as `python3 -m unittest` does."""

import argparse
import functools
import io
import sys
import time
import unittest
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# The tests in `slow` run only when they are asked for by name, as in CI.
USUAL = ["parsers", "stages", "projects", "tooling"]


def cases_in(suite):
    for test in suite:
        yield from cases_in(test) if isinstance(test, unittest.TestSuite) else [test]


@functools.cache
def classes(top, prefixes):
    """The chosen cases by class. The quick ones, which sort first, come last to fill the cores."""
    wanted = (*prefixes, "unittest.")  # A file that cannot be imported is a test of that name.
    found = {}
    for case in cases_in(unittest.TestLoader().discover(top)):
        if case.id().startswith(wanted):
            found.setdefault(type(case), []).append(case)
    return list(reversed(found.values()))


def run_class(choice, number):
    """How many tests ran, failed and were skipped, and the report of the failures."""
    report = io.StringIO()
    suite = unittest.TestSuite(classes(*choice)[number])
    result = unittest.TextTestRunner(report, verbosity=0).run(suite)
    failed = len(result.failures + result.errors + result.unexpectedSuccesses)
    return result.testsRun, failed, len(result.skipped), report.getvalue() if failed else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--top", default=str(Path(__file__).parent), help="default: %(default)s")
    parser.add_argument("prefixes", nargs="*", default=USUAL, help="such as projects.test_cli")
    args, start, results = parser.parse_args(), time.monotonic(), []
    choice = args.top, tuple(args.prefixes)
    numbers = range(len(classes(*choice)))
    if not numbers:
        parser.error(f"no such test is below {args.top}; give the start of a name, or none")
    with ProcessPoolExecutor() as pool:
        for result in pool.map(functools.partial(run_class, choice), numbers):
            print("F" if result[1] else ".", end="", flush=True)
            results.append(result)
    ran, failed, skipped, reports = zip(*results)
    print("\n" + "".join(reports))
    print(f"Ran {sum(ran)} tests in {time.monotonic() - start:.0f}s\n")
    print(f"{'FAILED' if any(failed) else 'OK'} (failures={sum(failed)}, skipped={sum(skipped)})")
    return 1 if any(failed) else 0


if __name__ == "__main__":
    sys.exit(main())
