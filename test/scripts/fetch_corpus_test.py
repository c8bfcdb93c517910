"""Tests scripts/fetch_corpus.py against a server on loopback."""

import hashlib
import os
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FILES = {"onnx/a.onnx": b"first model", "ncnn/trained/b.bin": bytes(range(256))}


class FetchCorpus(unittest.TestCase):
    def setUp(self) -> None:
        pages = self.pages = dict(FILES)
        requests: list[str] = []
        cut_short: set[str] = set()
        self.requests, self.cut_short = requests, cut_short

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                name = self.path[1:]
                requests.append(name)
                if name not in pages:
                    self.send_error(404)
                    return
                self.send_response(200)
                self.send_header("Content-Length", str(len(pages[name])))
                self.end_headers()
                self.wfile.write(pages[name][:3] if name in cut_short else pages[name])

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.stop_server)

        scratch = tempfile.TemporaryDirectory(prefix="ridge test ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "corpus")
        self.manifest = Path(scratch.name, "corpus.tsv")
        rows = (
            f"{name}\t{hashlib.sha256(contents).hexdigest()}\thttp://127.0.0.1:{self.server.server_port}/{name}\n"
            for name, contents in FILES.items()
        )
        self.manifest.write_text("# a comment\nfile\tsha256\turl\n" + "".join(rows), encoding="utf-8")

    def stop_server(self) -> None:
        self.server.shutdown()
        self.server.server_close()

    def fetch(self, expected_status: int) -> str:
        """Returns what the script wrote to standard error."""
        self.requests.clear()
        script = ROOT / "scripts/fetch_corpus.py"
        command = [sys.executable, "-B", str(script), f"--manifest={self.manifest}", f"--folder={self.folder}"]
        outcome = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"no_proxy": "*"})
        self.assertEqual(outcome.returncode, expected_status, outcome.stderr)
        self.assertNotIn("Traceback", outcome.stderr)
        return outcome.stderr

    def stored(self) -> set[str]:
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()}

    def test_fetches_every_file_and_then_none(self) -> None:
        self.fetch(0)
        self.assertEqual(self.stored(), {*FILES, "complete.txt"})
        self.assertEqual({name: (self.folder / name).read_bytes() for name in FILES}, FILES)
        self.fetch(0)
        self.assertEqual(self.requests, [])

    def test_fetches_again_only_a_damaged_file(self) -> None:
        self.fetch(0)
        (self.folder / "onnx/a.onnx").write_bytes(b"damaged")
        self.fetch(0)
        self.assertEqual(self.requests, ["onnx/a.onnx"])
        self.assertEqual((self.folder / "onnx/a.onnx").read_bytes(), FILES["onnx/a.onnx"])

    def test_a_wrong_hash_is_named_and_only_the_other_files_are_kept(self) -> None:
        self.pages["onnx/a.onnx"] = b"another model"
        actual, pinned = (hashlib.sha256(files["onnx/a.onnx"]).hexdigest() for files in (self.pages, FILES))
        self.assertRegex(self.fetch(1), f"error: onnx/a.onnx: .*{actual}.*{pinned}")
        self.assertEqual(self.stored(), {"ncnn/trained/b.bin"})

    def test_a_download_that_is_cut_short_leaves_no_file(self) -> None:
        self.cut_short.add("onnx/a.onnx")
        self.assertIn("error: onnx/a.onnx: cannot fetch", self.fetch(1))
        self.assertEqual(self.stored(), {"ncnn/trained/b.bin"})

    def test_a_corpus_that_cannot_be_mended_is_no_longer_complete(self) -> None:
        self.fetch(0)
        (self.folder / "onnx/a.onnx").unlink()
        del self.pages["onnx/a.onnx"]
        self.assertRegex(self.fetch(1), "error: onnx/a.onnx: .*404")
        self.assertEqual(self.stored(), {"ncnn/trained/b.bin"})

    def test_stops_at_once_without_a_connection(self) -> None:
        self.stop_server()
        self.assertEqual(self.fetch(1).count("cannot reach"), 1)
        self.assertFalse(self.folder.exists())


class Manifest(unittest.TestCase):
    def test_pins_each_file_by_its_hash_and_a_commit(self) -> None:
        lines = (ROOT / "test/corpus.tsv").read_text(encoding="utf-8").splitlines()
        header, *rows = (line for line in lines if not line.startswith("#"))
        self.assertEqual(header, "file\tsha256\turl\tlicence")
        for row in rows:
            self.assertRegex(row, r"^\w\S+\t[0-9a-f]{64}\thttps://\S+/[0-9a-f]{40}/\S+\t.+$")
        self.assertEqual(len({row.split("\t")[0] for row in rows}), len(rows))


if __name__ == "__main__":
    unittest.main()
