"""Prints how many test cases passed and failed in a JUnit report of Meson's."""
import sys
from pathlib import Path
from xml.etree import ElementTree


def count(report: Path) -> tuple[int, int]:
    if not report.exists():
        return 0, 1  # The build has failed.
    cases = list(ElementTree.parse(report).iter("testcase"))
    failed = sum(case.find("failure") is not None or case.find("error") is not None
                 for case in cases)
    return len(cases) - failed, failed


if __name__ == "__main__":
    passed, failed = count(Path(sys.argv[1]))
    print(f"{passed} passed, {failed} failed")
    sys.exit(failed > 0 or passed == 0)
