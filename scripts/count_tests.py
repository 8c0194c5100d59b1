"""Counts the test cases in folders of results, and names those that were skipped.

A folder has Meson's JUnit report, and a file for each finding of a sanitizer or the leaks tracer.
"""
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count(folder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    report = folder / "report.xml"
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        counts[outcome(case)] += 1
        if outcome(case) == "skipped":
            print(f"Skipped in {folder.name}: {case.get('classname')} {case.get('name')}")
    if not counts["passed"] and not counts["failed"]:
        print(f"No test has run in {folder.name}.")
        counts["failed"] += 1
    for finding in sorted(folder.glob("finding.*")):
        if text := finding.read_text(errors="replace"):
            print(f"{finding}:\n{text}")
            counts["failed"] += 1
    return counts


def summary(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


if __name__ == "__main__":
    results = {folder.name: count(folder) for folder in map(Path, sys.argv[1:])}
    if len(results) > 1:
        for name, each in results.items():
            print(f"{name}: {summary(each)}")
    total = sum(results.values(), Counter[str]())
    print(summary(total))
    sys.exit(total["failed"] > 0)
