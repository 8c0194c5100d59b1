# SPDX-License-Identifier: LGPL-2.1-or-later
"""tap.py FILE [NAME...]: runs its unittest cases, and reports each to Meson in TAP."""

import importlib
import os
import sys
import unittest
from pathlib import Path


class Result(unittest.TextTestResult):
    """Keeps one line for each case, whatever its subtests and clean-ups add."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.started = []

    def startTest(self, test):
        super().startTest(test)
        self.started.append(test.id())

    def lines(self):
        lines = {name: f"ok - {name}" for name in self.started}
        for test, reason in self.skipped:
            lines[test.id()] = f"ok - {test.id()} # SKIP {reason}"
        for test in [test for test, _ in self.failures + self.errors] + self.unexpectedSuccesses:
            name = getattr(test, "test_case", test).id()
            lines[name] = f"not ok - {name}"
        return [*lines.values(), f"1..{len(lines)}"]


def main(path, *names):
    # What the tests and their children print must not be taken for TAP.
    with os.fdopen(os.dup(1), "w") as report:
        os.dup2(2, 1)
        sys.dont_write_bytecode = True
        sys.path[:1] = [str(Path(path).parent), str(Path(__file__).parents[1])]
        runner = unittest.TextTestRunner(resultclass=Result)
        result = unittest.main(importlib.import_module(Path(path).stem), argv=[path, *names],
                               testRunner=runner, exit=False).result
        print(*result.lines(), sep="\n", file=report)
    return 0 if result.wasSuccessful() and result.testsRun else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
