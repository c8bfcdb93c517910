"""Fails if a folder is too large to read as a table of contents, if folders include each other, or if types clash."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOP_FOLDERS = "support", "kernels", "graphs", "models", "bench", "library", "tools", "test", "docs", "scripts"
MOST_UNITS = 20  # a header and its source are one unit
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
NAMESPACE = re.compile(r"^namespace (\S+) \{", re.MULTILINE)
TYPE = re.compile(r"^(?:struct|class) (\w+)(?: final)? [:{]", re.MULTILINE)


def crowded_folders(files: list[Path]) -> list[str]:
    units: dict[Path, set[str]] = defaultdict(set)
    for file in files:
        if file.name != "CMakeLists.txt" and not file.name.startswith("."):
            units[file.parent].add(file.stem)
    return [
        f"{folder} has {len(names)} units, and the limit is {MOST_UNITS}"
        for folder, names in sorted(units.items())
        if len(names) > MOST_UNITS
    ]


def include_cycles(files: list[Path]) -> list[str]:
    known = set(files)
    includers: dict[Path, dict[Path, Path]] = defaultdict(dict)  # for each pair of folders, a file that joins them
    for file in files:
        if file.suffix in (".h", ".cpp"):
            for header in map(Path, INCLUDE.findall((ROOT / file).read_text(encoding="utf-8"))):
                if header in known and header.parent != file.parent:
                    includers[file.parent][header.parent] = file
    try:
        graphlib.TopologicalSorter(includers).prepare()
    except graphlib.CycleError as error:
        folders = error.args[1]
        steps = (f"{includers[user][used]} includes {used}/" for used, user in zip(folders, folders[1:]))
        return [f"folders include each other: {'; '.join(steps)}"]
    return []


def clashing_types(files: list[Path]) -> list[str]:
    """The linker would silently give both types one destructor."""
    headers: dict[str, list[Path]] = defaultdict(list)
    for file in (file for file in files if file.suffix == ".h"):
        text = (ROOT / file).read_text(encoding="utf-8")
        for declared in TYPE.finditer(text):
            if namespaces := NAMESPACE.findall(text, 0, declared.start()):
                headers[f"{namespaces[-1]}::{declared[1]}"].append(file)
    return [f"{name} is defined in both {own[0]} and {own[1]}" for name, own in headers.items() if len(set(own)) > 1]


def main() -> None:
    files = [path.relative_to(ROOT) for top in TOP_FOLDERS for path in (ROOT / top).rglob("*") if path.is_file()]
    if faults := crowded_folders(files) + include_cycles(files) + clashing_types(files):
        sys.exit("\n".join(f"error: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
