# SPDX-License-Identifier: LGPL-2.1-or-later
"""usage: tidy.py BUILD_DIR FILE...

Runs clang-tidy on several files at a time. It then reads the system headers once for each group and
not once for each file.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_GROUP = 16
# What a line that is not indented declares, unless that is a member of a class.
DECLARED = re.compile(
    r"^(?:TEST_CASE\(|(?!namespace|using namespace)\w[^(={;\n]*?[ *&])(\w+) ?(?:[(={)]|: )", re.M)
# The analyzer's default depth takes longer than all the other checks together.
OPTIONS = ["--quiet", "--extra-arg=-fno-caret-diagnostics", "--extra-arg=-Xclang",
           "--extra-arg=-analyzer-config", "--extra-arg=-Xclang", "--extra-arg=max-nodes=20000"]


@dataclass
class Group:
    """Files with the same flags and settings, whose private names do not clash."""

    flags: list[str]
    settings: Path
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def sources_of(build: Path, file: Path) -> list[Path]:
    """A unity file, which Meson has made, stands for those that it includes."""
    if not file.is_relative_to(build):
        return [file]
    return [(build / name).resolve() for name in re.findall("#include ?<(.*)>", file.read_text())]


def read_flags(build: Path) -> dict[Path, list[str]]:
    return {file: [word for word in shlex.split(entry["command"])
                   if word.startswith(("-D", "-W", "-std", "-isystem"))]
            for entry in json.loads((build / "compile_commands.json").read_text())
            for file in sources_of(build, (build / entry["file"]).resolve())}


def make_groups(files: list[Path], flags_of: dict[Path, list[str]]) -> list[Group]:
    groups: list[Group] = []
    for file in sorted(files):
        # A file that this build leaves out has its neighbours' flags.
        flags = flags_of.get(file) or next(
            each for other, each in flags_of.items() if other.parent == file.parent)
        settings = next(folder for folder in file.parents if (folder / ".clang-tidy").exists())
        names = set(DECLARED.findall(file.read_text()))
        group = next((each for each in groups
                      if (each.flags, each.settings) == (flags, settings)
                      and len(each.files) < LARGEST_GROUP and not each.names & names), None)
        if group is None:
            groups.append(group := Group(flags, settings))
        group.files.append(file)
        group.names |= names
    return sorted(groups, key=lambda each: -len(each.files))


def check(group: Group, source: Path) -> bool:
    source.write_text("".join(f'#include "{file.relative_to(ROOT)}"  // NOLINT\n'
                              for file in group.files))
    return subprocess.run(
        ["clang-tidy-22", *OPTIONS, f"--config-file={group.settings / '.clang-tidy'}", source,
         "--", f"-I{ROOT}", *group.flags], check=False).returncode == 0


def main(build: Path, files: list[Path]) -> int:
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / ".clang-tidy", folder)  # For those that inherit from it.
    groups = make_groups(files, read_flags(build))
    # The analyzer looks into the included files only if the name says UnifiedSource.
    sources = [folder / f"UnifiedSource{number}.cpp" for number in range(len(groups))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers:
        return 0 if all(list(workers.map(check, groups, sources))) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), [Path(name).resolve() for name in sys.argv[2:]]))
