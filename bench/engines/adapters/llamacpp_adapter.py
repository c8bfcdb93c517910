"""llama.cpp, through llamacpp_adapter.cpp."""

import hashlib
import math
import os
import sqlite3
import time
from contextlib import closing
from ctypes import CDLL, POINTER, c_bool, c_float, c_void_p
from pathlib import Path
from typing import NamedTuple

import numpy as np
from job import Array, Job

BATCHES = 512, 256, 128, 1024  # its own default comes first
GENERATED_IN_TRIAL = 16
CLEAR_LEAD = 1.25  # more than noise gives
library: CDLL


def open_library(path: str) -> None:
    global library
    library = CDLL(path)
    library.ridge_load_model.restype = library.ridge_make_context.restype = c_void_p
    for function in ("rewind", "save_sequence", "restore_sequence", "feed"):
        getattr(library, f"ridge_{function}").restype = c_bool
    library.ridge_last_logits.restype = POINTER(c_float)


class Settings(NamedTuple):
    flash_attention: bool
    batch: int


def load_model(job: Job) -> c_void_p:
    if not (model := library.ridge_load_model(os.fsencode(job.model))):
        raise ValueError("it cannot load the model")
    return c_void_p(model)


def model_key(job: Job) -> str:
    """A converted model has a new path in each run, so a file is known by its start and its size."""
    with open(job.model, "rb") as file:
        return f"{hashlib.sha256(file.read(1 << 16)).hexdigest()}-{os.path.getsize(job.model)}"


class Context:
    """A sequence of tokens and its key-value cache."""

    def __init__(self, model: c_void_p, job: Job, settings: Settings) -> None:
        self._batch = settings.batch
        self._depth = job.passage.depth
        # The harness removes this script's folder when it ends.
        self._saved = Path(__file__).with_name(f"{model_key(job)}-{self._depth}-{settings.flash_attention}.state")
        self.vocabulary: int = library.ridge_vocabulary(model)
        timed, *checked = (tokens.size for tokens in job.inputs.values())
        length = max(timed, sum(checked))
        is_f32 = job.precision == "f32"
        made = library.ridge_make_context(model, length, settings.batch, job.threads, settings.flash_attention, is_f32)
        if not made:
            raise ValueError("it cannot make a context")
        self._context = c_void_p(made)

    def rewind(self, position: int) -> bool:
        return bool(library.ridge_rewind(self._context, position))

    def feed(self, tokens: Array, step: int | None = None, all_logits: Array | None = None) -> None:
        numbers, logits = c_void_p(tokens.ctypes.data), c_void_p(None if all_logits is None else all_logits.ctypes.data)
        if not library.ridge_feed(self._context, numbers, tokens.size, step or self._batch, logits):
            raise ValueError("it cannot decode the tokens")

    def last_logits(self) -> Array:
        return np.ctypeslib.as_array(library.ridge_last_logits(self._context), (1, self.vocabulary)).copy()

    def fill_depth(self, tokens: Array) -> None:
        """That can take longer than the timed runs, so as in llama-bench it is done once, and saved for the others."""
        self.rewind(0)
        if self._depth == 0:
            return
        if self._saved.exists() and library.ridge_restore_sequence(self._context, os.fsencode(self._saved)):
            return
        self.feed(tokens[: self._depth])
        draft = self._saved.with_suffix(f".{os.getpid()}")
        if library.ridge_save_sequence(self._context, os.fsencode(draft)):
            draft.replace(self._saved)

    def return_to_depth(self, tokens: Array) -> None:
        if not self.rewind(self._depth):
            self.fill_depth(tokens)


def token_numbers(tokens: Array) -> Array:
    return tokens.ravel().astype(np.int32)


def open_trials(job: Job) -> "closing[sqlite3.Connection]":
    Path(job.tuning_file).parent.mkdir(parents=True, exist_ok=True)
    trials = sqlite3.connect(job.tuning_file, timeout=60, isolation_level=None)
    trials.execute("CREATE TABLE IF NOT EXISTS trials (work TEXT, flash_attention INT, batch INT, seconds REAL)")
    return closing(trials)


def work_of(job: Job) -> str:
    return f"{model_key(job)} {job.passage.tokens} {job.passage.generates} {job.passage.depth}"


def best_settings(job: Job) -> Settings | None:
    if not job.tuning_file:
        return None
    with open_trials(job) as trials:
        query = "SELECT flash_attention, batch FROM trials WHERE work = ? ORDER BY seconds"
        best = trials.execute(query, [work_of(job)]).fetchone()
    return Settings(bool(best[0]), best[1]) if best else None


class Tuner:
    """Finds whether flash attention is quicker, and then the best size of a batch."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._tokens = token_numbers(job.inputs["tokens"])
        self._seconds: dict[Settings, float] = {}

    def run_round(self) -> int | None:
        job, passage = self._job, self._job.passage
        if best_settings(job) is not None:
            return None
        # Batches that are longer than the prompt are all alike.
        usual = BATCHES[0]
        batches = [size for size in BATCHES[1:] if min(size, usual) < passage.tokens and not passage.generates]
        model = load_model(job)
        contexts = {flash: Context(model, job, Settings(flash, max([usual, *batches]))) for flash in (True, False)}
        for context in contexts.values():
            context.fill_depth(self._tokens)
        best = self._race(contexts, [Settings(flash, usual) for flash in contexts])
        if batches:
            best = self._race(contexts, [Settings(best.flash_attention, size) for size in [usual, *batches]])
        with open_trials(job) as trials:
            trials.execute("INSERT INTO trials VALUES (?, ?, ?, ?)", (work_of(job), *best, self._seconds[best]))
        return 0

    def _race(self, contexts: dict[bool, Context], candidates: list[Settings]) -> Settings:
        """They take turns, so that a slow spell of the machine favours none, and each is judged by its fastest."""
        passage = self._job.passage
        tokens = self._tokens[passage.depth :][: GENERATED_IN_TRIAL if passage.generates else None]
        for _ in range(4 if passage.generates else 2):
            for settings in candidates:
                context = contexts[settings.flash_attention]
                context.return_to_depth(self._tokens)
                start = time.perf_counter()
                context.feed(tokens, 1 if passage.generates else settings.batch)
                self._seconds[settings] = min(self._seconds.get(settings, math.inf), time.perf_counter() - start)
            candidates.sort(key=self._seconds.__getitem__)
            if self._seconds[candidates[1]] > CLEAR_LEAD * self._seconds[candidates[0]]:
                break
        return candidates[0]


class Network:
    def __init__(self, job: Job) -> None:
        if job.outputs not in (["logits"], ["all_logits"]):
            raise ValueError("it gives only logits, or all_logits")
        self._job = job
        settings = best_settings(job) or Settings(True, BATCHES[0])
        if job.accurate:  # flash attention rounds to f16, even from an f32 cache
            settings = Settings(False, settings.batch)
        self._context = Context(load_model(job), job, settings)
        flash, cache = "on" if settings.flash_attention else "off", "f32" if job.precision == "f32" else "f16"
        self.settings = f"flash attention {flash}, batch {settings.batch}, {cache} cache"
        self.set_inputs(job.inputs)

    def set_inputs(self, inputs: dict[str, Array]) -> None:
        self._tokens = token_numbers(inputs["tokens"])
        self._unchecked = [
            token_numbers(inputs[name]) for name in ("checked_prompt", "checked_steps") if name in inputs
        ]
        self._logits: Array | None = None
        if self._job.outputs == ["all_logits"]:
            self._logits = np.empty((self._tokens.size, self._context.vocabulary), np.float32)

    def feed(self) -> None:
        if self._unchecked:
            self._check(*self._unchecked)
            self._unchecked = []
            self._context.fill_depth(self._tokens)
        self._context.return_to_depth(self._tokens)

    def run(self) -> None:
        passage = self._job.passage
        all_logits = self._logits if passage.tokens == 0 else None
        self._context.feed(self._tokens[passage.depth :], 1 if passage.generates else None, all_logits)

    def outputs(self) -> list[Array]:
        return [self._context.last_logits() if self._logits is None else self._logits]

    def _check(self, prompt: Array, steps: Array) -> None:
        self._context.rewind(0)
        rows = []
        for part in [prompt, *np.split(steps, steps.size)]:
            self._context.feed(part)
            rows.append(self._context.last_logits())
        self._logits = np.concatenate(rows)
