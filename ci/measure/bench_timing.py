"""Install diff2test in a clean environment, and measure commands in turn; for bench.py."""

from __future__ import annotations

import shlex
import shutil
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cmake_project import Failure, run

# A child's peak memory starts at its parent's, so the parent is as small as Python can be.
LAUNCHER = """\
import os, sys
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(pid, 0)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
CONSOLE_SCRIPT = "import sys\nfrom diff2test import main\nsys.exit(main())\n"
RSS_PER_MIB = 1 << (20 if sys.platform == "darwin" else 10)
# Python reads an empty variable as one that is not set.
CLEAN = dict.fromkeys(["PYTHONPATH", "PYTHONDEVMODE", "PYTHONWARNINGS", "PYTHONPYCACHEPREFIX"], "")


@dataclass(frozen=True)
class Cost:
    seconds: float  # user and system time, of the process and its children
    mebibytes: float  # the peak of the largest of them

    def __str__(self) -> str:
        parts = [f"{self.seconds:.3f} s"] if self.seconds else []
        return ", ".join([*parts, f"{self.mebibytes:.1f} MiB"] if self.mebibytes else parts)


@dataclass(frozen=True)
class Command:
    """Something to measure. It must exit 0, and `is_right` must accept what it prints."""

    argv: Sequence[str | Path]
    is_right: Callable[[str], bool]
    stdin: str = ""
    times_itself: bool = False  # it prints the seconds that count

    def measure(self) -> Cost:
        launcher = (sys.executable, "-I", "-S", "-c", LAUNCHER)
        done = run(*launcher, *self.argv, env=CLEAN, stdin=self.stdin, check=False)
        errors, _, usage = done.stderr.rstrip().rpartition("\n")
        words = shlex.join(map(str, self.argv))
        if done.returncode:
            raise Failure(f"{words} exited {done.returncode}\n{(errors or usage)[-2000:]}")
        if not self.is_right(done.stdout):
            raise Failure(f"{words} gave a wrong answer, which begins\n{done.stdout[:500]}")
        seconds, peak = usage.split()
        return Cost(float(done.stdout if self.times_itself else seconds), int(peak) / RSS_PER_MIB)


def in_turn(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """The median cost of each command. A first round only warms the file cache."""
    samples = [[command.measure() for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.mebibytes for cost in costs),
        )
        for costs in zip(*samples)
    ]


def install(tool: Path, venv: Path) -> tuple[Path, Path]:
    """The Python and the command of a new environment that holds only the compiled module."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python, command = venv / "bin" / "python", venv / "bin" / "diff2test"
    where = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
    module = shutil.copy(tool, Path(where.stdout.strip()) / "diff2test.py")
    run(python, "-m", "py_compile", module, env=CLEAN)
    command.write_text(CONSOLE_SCRIPT, encoding="utf-8")
    return python, command
