#!/usr/bin/env python3
"""Feed mutated input to each of diff2test's parsers. Only InputError may come out.

    ci/proofs/fuzz.py --seconds 10
    ci/proofs/fuzz.py --seconds 600 --seed 7 --only changes depfile

A seed fixes each parser's sequence of inputs; the time only decides how far along it a run gets.
A warning and a parser that does not return are faults too. Each fault is printed once, with the
shortest input found for it, and makes the exit status 1.
"""

from __future__ import annotations

import argparse
import re
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cmake_project import TOOL, Failure, run_script
from proofs.fuzz_targets import Parsers, Target

PATIENCE = 5  # seconds of CPU for one small input
BATCH = 50  # inputs for one parser before the next has its turn
TOKENS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#$'()*,-./:;<=>?[\\]^{|}!\x1b\x7f\x80\xff"),
    *(b"\\\n", b"$\n", b"\n\n", b"${", b"[[", b"]]", b"..", b"**", b" => ", b" -> ", b"&#10;"),
    *(b"\\u0000", b"\\ud800", b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80", "\u0663\xb2".encode()),
    *(b"\0\0\0\0", b"\xff\xff\xff\xff", b"\0\0\0\x80"),
]
VALUES = [b"null", b"true", b"[]", b"{}", b'""', b"[[]]", b"0", b"-1", b"1.5", b"1e308", b"9" * 308]
VALUE = re.compile(rb'"[^"\n]*"|\[[^][]*\]|\{[^{}]*\}|-?[\d.]+|true')


def mutate(data: bytes, seeds: Sequence[bytes], random: Random) -> bytes:
    """Replace one span: a few bytes, a line, a value, or all the rest."""
    start = random.randint(0, len(data))
    end, donor = start + random.choice([0, 1, 1, 2, 4, 16]), random.choice(seeds)
    at, kind = random.randrange(len(donor)), random.randrange(10)
    if kind == 0:
        return data[:start] + random.choice([b"", b"\n", donor[at:]])
    if kind == 1:
        lines = data.split(b"\n")
        line = random.randrange(len(lines))
        lines[line : line + random.randrange(2)] = random.choices(lines, k=random.randrange(2))
        return b"\n".join(lines)
    if kind in (2, 3) and (value := VALUE.search(data, start)):
        return data[: value.start()] + random.choice(VALUES) + data[value.end() :]
    if kind in (4, 5):
        piece = random.choice([random.randbytes(1), random.choice(TOKENS)])
        return data[:start] + piece + data[start + len(piece) :]
    repeated = data[start:end] * random.choice([2, 2, 3, 300])
    piece = random.choice([b"", repeated, donor[at : at + 20], *random.choices(TOKENS, k=3)])
    return data[:start] + piece + data[end:]


class Hang(BaseException):
    """Raised inside a parser that has run out of time."""


def interrupt(*_: object) -> None:
    raise Hang(f"no answer in {PATIENCE} seconds")


class Fuzzer:
    """One parser, its own random sequence, and what has been found."""

    def __init__(self, name: str, target: Target, refusal: type[Exception], seed: int) -> None:
        self.name, self.target, self.refusal = name, target, refusal
        self.random = Random(f"{seed} {name}")
        self.counts = {"accepted": 0, "refused": 0}
        self.faults: dict[str, bytes] = {}
        for data in target.seeds:
            if (outcome := self.outcome(data)) != "accepted":
                raise Failure(f"{name} does not accept its starting input {data!r}: {outcome}")

    def outcome(self, data: bytes) -> str:
        """One of the counts' keys, or else the kind and the place of a fault."""
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        try:
            self.target.parse(data)
        except self.refusal:
            return "refused"
        except Hang:
            return "Hang"
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}:{frame.lineno}"
            return f"{type(error).__name__} in {frame.name} ({place})"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return "accepted"

    def step(self) -> None:
        data = self.random.choice(self.target.seeds)
        for _ in range(self.random.choice([1, 1, 2, 3, 6])):
            data = mutate(data, self.target.seeds, self.random)[:20_000]
        outcome = self.outcome(data)
        if outcome in self.counts:
            self.counts[outcome] += 1
        elif outcome not in self.faults:
            self.faults[outcome] = data if outcome == "Hang" else self.shorten(data, outcome)

    def shorten(self, data: bytes, fault: str) -> bytes:
        size = len(data)
        while size := size // 2:
            for start in reversed(range(0, len(data), size)):
                if self.outcome(shorter := data[:start] + data[start + size :]) == fault:
                    data = shorter
        return data

    def report(self) -> str:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in self.counts.items())
        faults = [f"  FAULT {fault} on {data!r}" for fault, data in self.faults.items()]
        return "\n".join([f"{self.name}: {counts}", *faults])


def fuzz(fuzzers: Sequence[Fuzzer], seconds: float) -> None:
    """Every parser gets at least one batch, however short the time."""
    deadline = time.monotonic() + seconds
    while True:
        for fuzzer in fuzzers:
            for _ in range(BATCH):
                fuzzer.step()
        if not time.monotonic() < deadline:
            return


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=10, metavar="N", help="default: 10")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="default: 1")
    parser.add_argument("--only", nargs="+", metavar="PARSER", help="default: every parser")
    parser.add_argument("--tool", type=Path, default=TOOL, metavar="FILE", help="the file to try")
    options = parser.parse_args()
    parsers = Parsers(options.tool)
    targets, refusal = parsers.targets(), parsers.product.InputError
    names = options.only or list(targets)
    if unknown := [name for name in names if name not in targets]:
        parser.error(f"no parser is called {unknown[0]}; the parsers are {', '.join(targets)}")
    warnings.simplefilter("error")
    signal.signal(signal.SIGVTALRM, interrupt)
    fuzzers = [Fuzzer(name, targets[name], refusal, options.seed) for name in names]
    fuzz(fuzzers, options.seconds)
    print(*(fuzzer.report() for fuzzer in fuzzers), sep="\n")
    faults = sum(len(fuzzer.faults) for fuzzer in fuzzers)
    print(f"seed {options.seed}, faults: {faults}")
    return 1 if faults else 0


if __name__ == "__main__":
    run_script(main)
