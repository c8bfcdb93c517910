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
from job import Array, Job, Passage

BATCHES = 512, 256, 128, 1024  # its own default comes first
library: CDLL


def open_library(path: str) -> None:
    global library
    library = CDLL(path)
    library.ridge_load_model.restype = library.ridge_make_context.restype = c_void_p
    library.ridge_rewind.restype = library.ridge_feed.restype = c_bool
    library.ridge_last_logits.restype = POINTER(c_float)


class Settings(NamedTuple):
    flash_attention: bool
    batch: int


def load_model(job: Job) -> c_void_p:
    if not (model := library.ridge_load_model(os.fsencode(job.model))):
        raise ValueError("it cannot load the model")
    return c_void_p(model)


class Context:
    """A sequence of tokens and its key-value cache."""

    def __init__(self, model: c_void_p, job: Job, settings: Settings) -> None:
        self._batch = settings.batch
        self.vocabulary: int = library.ridge_vocabulary(model)
        timed, *checked = (tokens.size for tokens in job.inputs.values())
        length = max(timed, sum(checked))
        is_f32 = job.precision == "f32"
        made = library.ridge_make_context(model, length, settings.batch, job.threads, settings.flash_attention, is_f32)
        if not made:
            raise ValueError("it cannot make a context")
        self._context = c_void_p(made)

    def close(self) -> None:
        library.ridge_free_context(self._context)

    def rewind(self, position: int) -> bool:
        return bool(library.ridge_rewind(self._context, position))

    def feed(self, tokens: Array, step: int | None = None, all_logits: Array | None = None) -> None:
        numbers, logits = c_void_p(tokens.ctypes.data), c_void_p(None if all_logits is None else all_logits.ctypes.data)
        if not library.ridge_feed(self._context, numbers, tokens.size, step or self._batch, logits):
            raise ValueError("it cannot decode the tokens")

    def last_logits(self) -> Array:
        return np.ctypeslib.as_array(library.ridge_last_logits(self._context), (1, self.vocabulary)).copy()

    def return_to_depth(self, tokens: Array, depth: int) -> None:
        if not self.rewind(depth):
            self.rewind(0)
            self.feed(tokens[:depth])


def token_numbers(tokens: Array) -> Array:
    return tokens.ravel().astype(np.int32)


def open_trials(job: Job) -> "closing[sqlite3.Connection]":
    Path(job.tuning_file).parent.mkdir(parents=True, exist_ok=True)
    trials = sqlite3.connect(job.tuning_file, timeout=60, isolation_level=None)
    trials.execute("CREATE TABLE IF NOT EXISTS trials (work TEXT, flash_attention INT, batch INT, seconds REAL)")
    return closing(trials)


def work_of(job: Job) -> str:
    """A converted model has a new path in each run, so a file is known by its size and its start."""
    with open(job.model, "rb") as file:
        start = hashlib.sha256(file.read(1 << 16)).hexdigest()
    return f"{start} {os.path.getsize(job.model)} {job.passage.tokens} {job.passage.generates} {job.passage.depth}"


def best_settings(job: Job) -> Settings | None:
    if not job.tuning_file:
        return None
    with open_trials(job) as trials:
        query = "SELECT flash_attention, batch FROM trials WHERE work = ? ORDER BY seconds"
        best = trials.execute(query, [work_of(job)]).fetchone()
    return Settings(bool(best[0]), best[1]) if best else None


def time_in_turn(contexts: dict[Settings, Context], tokens: Array, passage: Passage) -> dict[Settings, float]:
    """Each one's fastest time. They take turns, so that a slow spell of the machine favours none."""
    rounds, length, step = (8, min(passage.tokens, 8), 1) if passage.generates else (2, passage.tokens, None)
    first = passage.depth + (passage.tokens - length) // 2  # generation is timed in the middle of the passage
    seconds = dict.fromkeys(contexts, math.inf)
    for context in contexts.values():
        context.feed(tokens[:first])
    for _ in range(rounds):
        for settings, context in contexts.items():
            context.return_to_depth(tokens, first)
            start = time.perf_counter()
            context.feed(tokens[first : first + length], step)
            seconds[settings] = min(seconds[settings], time.perf_counter() - start)
    return seconds


class Tuner:
    """Finds whether flash attention is quicker, and then the best size of a batch."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def run_round(self) -> int | None:
        job = self._job
        if best_settings(job) is not None:
            return None
        model = load_model(job)
        seconds = self._time(model, [Settings(flash, BATCHES[0]) for flash in (True, False)])
        flash = min(seconds, key=seconds.__getitem__).flash_attention
        # Batches that are longer than the prompt are all alike.
        batches = [batch for batch in BATCHES if batch == BATCHES[0] or min(batch, BATCHES[0]) < job.passage.tokens]
        if not job.passage.generates and len(batches) > 1:
            seconds = self._time(model, [Settings(flash, batch) for batch in batches])
        with open_trials(job) as trials:
            rows = [(work_of(job), *settings, taken) for settings, taken in seconds.items()]
            trials.execute(f"INSERT INTO trials VALUES {', '.join(['(?, ?, ?, ?)'] * len(rows))}", sum(rows, ()))
        return 0

    def _time(self, model: c_void_p, candidates: list[Settings]) -> dict[Settings, float]:
        contexts = {settings: Context(model, self._job, settings) for settings in candidates}
        seconds = time_in_turn(contexts, token_numbers(self._job.inputs["tokens"]), self._job.passage)
        for context in contexts.values():
            context.close()
        return seconds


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
        self._unchecked = [token_numbers(inputs[name]) for name in ("checked_prompt", "checked_steps") if name in inputs]
        self._logits: Array | None = None
        if self._job.outputs == ["all_logits"]:
            self._logits = np.empty((self._tokens.size, self._context.vocabulary), np.float32)

    def feed(self) -> None:
        passage = self._job.passage
        if self._unchecked:
            self._check(*self._unchecked)
            self._unchecked = []
            self._context.rewind(0)
            self._context.feed(self._tokens[: passage.depth])
        self._context.return_to_depth(self._tokens, passage.depth)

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
