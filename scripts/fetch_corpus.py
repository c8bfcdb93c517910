"""Fetches the public models that the tests read, each by a pinned address and SHA-256. Start it as ./run corpus."""

import argparse
import csv
import hashlib
import http.client
import sys
import tempfile
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPLETE = "complete.txt"  # the tests use the folder only once it holds this file
TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Entry:
    file: str
    sha256: str
    url: str


class FetchError(Exception):
    """One file could not be fetched, but the others may be."""


def read_manifest(path: Path) -> list[Entry]:
    lines = (line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#"))
    return [Entry(row["file"], row["sha256"], row["url"]) for row in csv.DictReader(lines, delimiter="\t")]


def is_intact(entry: Entry, folder: Path) -> bool:
    path = folder / entry.file
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == entry.sha256


def download(entry: Entry) -> bytes:
    try:
        with urllib.request.urlopen(entry.url, timeout=TIMEOUT_SECONDS) as reply:
            contents: bytes = reply.read()
    except (urllib.error.HTTPError, http.client.HTTPException) as error:
        raise FetchError(f"cannot fetch {entry.url}: {error}") from error
    except OSError as error:
        # Without a connection, every other file would fail in the same way.
        sys.exit(f"error: {entry.file}: cannot reach {entry.url}: {getattr(error, 'reason', error)}")
    if (actual := hashlib.sha256(contents).hexdigest()) != entry.sha256:
        raise FetchError(f"{entry.url} has the SHA-256 {actual}, but the manifest expects {entry.sha256}")
    return contents


def write_atomically(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fetching-") as scratch:
        partial = Path(scratch, "partial")
        partial.write_bytes(contents)
        partial.replace(path)


def fetch_all(entries: list[Entry], folder: Path) -> None:
    missing = [entry for entry in entries if not is_intact(entry, folder)]
    if missing:
        (folder / COMPLETE).unlink(missing_ok=True)
        print(f"Fetching {len(missing)} of {len(entries)} files", file=sys.stderr)
    failures = 0
    for entry in missing:
        try:
            write_atomically(folder / entry.file, download(entry))
        except FetchError as error:
            print(f"error: {entry.file}: {error}", file=sys.stderr)
            failures += 1
    if failures:
        sys.exit(f"error: {folder} lacks {failures} of {len(entries)} files, so the tests will not use it")
    write_atomically(folder / COMPLETE, b"Every file of the manifest has been fetched and checked.\n")
    print(f"{folder} holds all {len(entries)} files; {len(missing)} fetched")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, default=ROOT / "test/corpus.tsv")
    parser.add_argument("--folder", type=Path, default=ROOT / "build-corpus")
    options = parser.parse_args()
    try:
        fetch_all(read_manifest(options.manifest), options.folder)
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
