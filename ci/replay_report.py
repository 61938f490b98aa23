"""What replay.py found, as Markdown or JSON. What was not measured is withheld, never zero."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from statistics import mean, median
from typing import Any

from judging import FUNCTIONS, JOB, RECORDED, WITH, WITHOUT, Answer, Outcome
from mutate import markdown_table, side_by_side

KEYS = {
    WITHOUT: "plain",
    WITH: "snapshot",
    RECORDED: "recording",
    FUNCTIONS: "functions",
    JOB: "job",
}
CODE_SUFFIXES = ".c .cc .cpp .cxx .c++ .cppm .ixx .h .hh .hpp .hxx .h++ .inl .ipp .tcc .tpp".split()


@dataclass
class Step:
    """One replayed commit. It has no `outcomes` if its tests were not run."""

    commit: str
    title: str
    tests: set[str]
    base: str
    remarks: dict[str, list[str]]  # by mode, diff2test's on recording the base
    changed: list[str] = field(default_factory=list)
    answers: dict[str, Answer] = field(default_factory=dict)
    outcomes: dict[str, Outcome] | None = None
    broken: frozenset[str] = frozenset()

    @property
    def changes_code(self) -> bool:
        return any(PurePosixPath(path).suffix.lower() in CODE_SUFFIXES for path in self.changed)

    def share(self, mode: str) -> float:
        return self.answers[mode].share

    def is_subset(self, mode: str) -> bool:
        return not self.answers[mode].fell_back and self.share(mode) < 1

    def escapes(self, mode: str) -> list[str]:
        return sorted(self.broken - self.answers[mode].caught)

    def seconds(self, tests: set[str]) -> float:
        return sum(run.seconds for name, run in (self.outcomes or {}).items() if name in tests)

    def seconds_saved(self, mode: str) -> float:
        answer = self.answers[mode]
        untimed = self.tests if mode == JOB else self.tests - answer.selected
        return self.seconds(untimed) - answer.seconds

    def time_share(self, mode: str) -> float:
        """The selected tests' time and diff2test's own, against that of the whole suite."""
        return 1 - self.seconds_saved(mode) / max(self.seconds(self.tests), 1e-3)

    def cell(self, mode: str) -> str:
        answer = self.answers[mode]
        fallback = f" ({', '.join(answer.reasons)})" if answer.fell_back else ""
        return f"{len(answer.selected)} of {answer.total}{fallback}"


def totals(steps: Sequence[Step], mode: str) -> dict[str, Any]:
    fallbacks = [step.answers[mode] for step in steps if step.answers[mode].fell_back]
    in_code = [step.share(mode) for step in steps if step.changes_code]
    found: dict[str, Any] = {
        "commits": len(steps),
        "commits_changing_code": len(in_code),
        "subsets": sum(step.is_subset(mode) for step in steps),
        "fallbacks": len(fallbacks),
        "reasons": dict(Counter(c for answer in fallbacks for c in answer.reasons).most_common()),
        "mean_share": mean(step.share(mode) for step in steps),
    }
    if in_code:
        found["mean_share_changing_code"] = mean(in_code)
    if all(step.outcomes is not None for step in steps):
        found["new_failures"] = sum(len(step.broken) for step in steps)
        found["escapes"] = sum(len(step.escapes(mode)) for step in steps)
        shares = [step.time_share(mode) for step in steps if step.changes_code]
        if shares:
            found["mean_time_share_changing_code"] = mean(shares)
            found["median_time_share_changing_code"] = median(shares)
        found["seconds"] = round(sum(step.seconds(step.tests) for step in steps), 3)
        found["seconds_saved"] = round(sum(step.seconds_saved(mode) for step in steps), 3)
    return found


def figures(total: dict[str, Any]) -> dict[str, str]:
    in_code = total.get("mean_share_changing_code")
    measured = dict.fromkeys(["new failures", "escapes", "time saved"], "withheld")
    if "escapes" in total:
        measured = {
            "new failures": str(total["new_failures"]),
            "escapes": str(total["escapes"]) if total["new_failures"] else "unmeasurable",
            "time saved": f"{total['seconds_saved']:.1f} s of {total['seconds']:.1f} s",
        }
    shares = {key: total.get(f"{key}_time_share_changing_code") for key in ("mean", "median")}
    return {
        **{
            f"time for a change to code, {key}": "withheld" if share is None else f"{share:.0%}"
            for key, share in shares.items()
        },
        "commits": str(total["commits"]),
        "subsets": f"{total['subsets'] / total['commits']:.0%}",
        "tests selected": f"{total['mean_share']:.0%}",
        "commits that change code": str(total["commits_changing_code"]),
        "tests selected for those": "n/a" if in_code is None else f"{in_code:.0%}",
        **measured,
        "fallbacks": ", ".join(f"{code} ({n})" for code, n in total["reasons"].items()) or "none",
    }


def markdown_report(steps: Sequence[Step], unbuilt: Sequence[str]) -> str:
    modes = list(steps[0].answers)
    rows = [[step.title.replace("|", "\\|"), *map(step.cell, modes)] for step in steps]
    summary = side_by_side({mode: figures(totals(steps, mode)) for mode in modes})
    notes = [f"Left out, as it could not be built and tested: {title}" for title in unbuilt]
    notes += [
        f"ESCAPE {mode}: {step.title}: {', '.join(step.escapes(mode))}"
        for step in steps
        for mode in modes
        if step.escapes(mode)
    ]
    tables = [markdown_table(["commit", *modes], rows), markdown_table(["", *modes], summary)]
    return "\n\n".join(tables + notes)


def json_answer(step: Step, mode: str) -> dict[str, object]:
    answer = step.answers[mode]
    return {
        "selected": len(answer.selected),
        "of": answer.total,
        **({} if answer.weight is None else {"share_of_test_time": round(answer.weight, 3)}),
        "exit_status": answer.status,
        "subset": step.is_subset(mode),
        "reasons": answer.reasons,
        "messages": answer.messages,
        **({} if step.outcomes is None else {"escapes": step.escapes(mode)}),
        **({} if step.outcomes is None else {"time_share": round(step.time_share(mode), 3)}),
        **({"base_remarks": step.remarks[mode]} if mode in step.remarks else {}),
    }


def json_report(steps: Sequence[Step], unbuilt: Sequence[str]) -> str:
    commits = [
        {
            "commit": step.commit,
            "title": step.title,
            "base": step.base,
            "changed": step.changed,
            "changes_code": step.changes_code,
            "tests": len(step.tests),
            **({} if step.outcomes is None else {"new_failures": sorted(step.broken)}),
            "modes": {KEYS[mode]: json_answer(step, mode) for mode in step.answers},
        }
        for step in steps
    ]
    summary = {KEYS[mode]: totals(steps, mode) for mode in steps[0].answers}
    return json.dumps({"commits": commits, "left_out": unbuilt, "totals": summary}, indent=2)
