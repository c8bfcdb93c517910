"""MetaSchedule, in rounds whose trials are stored as they are measured.

TVM's own task scheduler starts afresh in each process. Here the share of each task follows from the budget and the
stored trials alone, so tuning goes on from where it stopped, and a budget always stands for the same program.
"""

import importlib
import json
import os
import platform
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import tvm
from tvm import relax
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.analysis import estimate_tir_flops

LONGEST_ROUND = 64  # these two are MetaSchedule's defaults
POPULATION_PER_TRIAL = 8
FAILED = 1e10  # the seconds that it records for a trial that did not run


class Trial(NamedTuple):
    record: str | None  # TVM's JSON; None says that the task has no more schedules to try
    seconds: float


class Store:
    """Trials in the order of their measurement. SQLite keeps them whole through kills and concurrent writers."""

    def __init__(self, path: str, target: tvm.target.Target) -> None:
        self._path = Path(path)
        self._target = str(target)

    def read(self, workload: str) -> list[Trial]:
        with self._transaction() as database:
            query = "SELECT record, seconds FROM trials WHERE target = ? AND workload = ? ORDER BY rowid"
            return [Trial(*row) for row in database.execute(query, (self._target, workload))]

    def add(self, workload: str, trials: list[Trial]) -> None:
        with self._transaction() as database:
            rows = [(self._target, workload, *trial) for trial in trials]
            database.executemany("INSERT INTO trials VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS trials (target, workload, record, seconds)")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise OSError(f"cannot use the tuning records in {self._path}: {error}") from error


class Task:
    """One distinct kernel of a network."""

    def __init__(self, extracted: ms.ExtractedTask, store: Store) -> None:
        self.module = extracted.dispatched[0]
        self.uses = int(extracted.weight)
        self.key = ms.utils.shash2hex(self.module)
        self.read(store)

    def read(self, store: Store) -> None:
        stored = store.read(self.key)
        self.trials = [trial for trial in stored if trial.record is not None]
        self.is_exhausted = len(self.trials) < len(stored)

    def best(self, count: int) -> Trial | None:
        """Of its first trials."""
        ran = [trial for trial in self.trials[:count] if trial.seconds < FAILED]
        return min(ran, key=lambda trial: trial.seconds) if ran else None

    def promise(self, count: int) -> tuple[bool, float]:
        """Every task is tried once, the largest first. Then, as in MetaSchedule, the most time for each trial wins."""
        if count == 0:
            return True, self.uses * estimate_tir_flops(self.module)
        best = self.best(count)
        return False, self.uses * best.seconds / count if best else 0

    def commit(self, trial: Trial, database: ms.Database) -> ms.database.TuningRecord:
        workload = database.commit_workload(self.module)
        record = ms.database.TuningRecord.from_json(json.loads(trial.record or ""), workload)
        database.commit_tuning_record(record)
        return record


def skip_foreign_intrinsics() -> None:
    """MetaSchedule would spend most of a minute on defining the instructions of other processors."""
    for kind in ["cuda", "rocm", "hexagon", "riscv_cpu", "arm_cpu" if platform.machine() == "x86_64" else "x86"]:
        sys.modules[f"tvm.s_tir.tensor_intrin.{kind}"] = ModuleType(kind)


def make_builder(processes: int) -> ms.Builder:
    # The default, less its import of those instructions. Only a local function can be sent to the processes.
    def build(module: tvm.IRModule, target: tvm.target.Target, _weights: object) -> tvm.runtime.Module:
        packed = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
        return tvm.driver.build(packed, target=target)

    return ms.builder.LocalBuilder(max_workers=processes, f_build=build)


class Search:
    """Proposes and measures schedules. Only this needs xgboost."""

    def __init__(self, target: tvm.target.Target, round_length: int) -> None:
        importlib.import_module("xgboost")  # the cost model would miss it only after the first round
        self._target = target
        self._round_length = round_length
        self._cpus = len(os.sched_getaffinity(0))
        # As this process does, its builders and its runner must import only what is installed.
        os.environ.pop("PYTHONPATH", None)
        os.environ["PYTHONSAFEPATH"] = "1"
        skip_foreign_intrinsics()
        self._builder = make_builder(self._cpus)
        self._runner = ms.runner.LocalRunner()
        self._cost_model = ms.cost_model.XGBModel(num_tuning_cores=self._cpus)
        self._database = ms.database.MemoryDatabase()
        self._contexts: dict[Task, ms.TuneContext] = {}
        self._learned: dict[Task, int] = {}
        self.last_error = ""

    def measure(self, task: Task, count: int) -> list[Trial]:
        context = self._learn(task)
        candidates = list(context.generate_measure_candidates() or [])[:count]
        if not candidates:
            return [Trial(None, FAILED)]
        builds = self._builder.build([ms.builder.BuilderInput(one.sch.mod, self._target) for one in candidates])
        times = [self._time(candidate, build) for candidate, build in zip(candidates, builds, strict=True)]
        # Only TVM's own database can write the record of a schedule that packs weights.
        with tempfile.TemporaryDirectory() as folder:
            written = ms.database.JSONDatabase(work_dir=folder)
            workload = written.commit_workload(task.module)
            for one, seconds in zip(candidates, times):
                record = ms.database.TuningRecord(one.sch.trace, workload, [seconds], self._target, one.args_info)
                written.commit_tuning_record(record)
            lines = (Path(folder) / "database_tuning_record.json").read_text().splitlines()
        return [Trial(json.dumps(json.loads(line)[1]), seconds) for line, seconds in zip(lines, times, strict=True)]

    def _time(self, candidate: ms.MeasureCandidate, build: ms.builder.BuilderResult) -> float:
        if build.error_msg:
            self.last_error = str(build.error_msg)
            return FAILED
        (future,) = self._runner.run([ms.runner.RunnerInput(build.artifact_path, "cpu", candidate.args_info)])
        shutil.rmtree(Path(build.artifact_path).parent)
        result = future.result()
        if result.error_msg:
            self.last_error = str(result.error_msg)
            return FAILED
        return float(result.run_secs[0])

    def _learn(self, task: Task) -> ms.TuneContext:
        """Shows the search and its cost model the trials that they have not seen, whichever process measured them."""
        if task not in self._contexts:
            self._contexts[task] = self._start(task)
        context = self._contexts[task]
        unseen = task.trials[self._learned.get(task, 0) :]
        self._learned[task] = len(task.trials)
        candidates = [task.commit(trial, self._database).as_measure_candidate() for trial in unseen]
        self._cost_model.update(context, candidates, [ms.runner.RunnerResult([one.seconds], None) for one in unseen])
        return context

    def _start(self, task: Task) -> ms.TuneContext:
        population = POPULATION_PER_TRIAL * self._round_length
        context = ms.TuneContext(
            task.module,
            target=self._target,
            space_generator="post-order-apply",
            search_strategy=ms.search_strategy.EvolutionarySearch(population_size=population, init_min_unmeasured=1),
            num_threads=self._cpus,
        )
        context.pre_tuning(LONGEST_ROUND, self._round_length, database=self._database, cost_model=self._cost_model)
        return context


class Tuning:
    def __init__(self, module: tvm.IRModule, target: tvm.target.Target, budget: int, records: str) -> None:
        """The module is fused. Its constants become free to take the layouts that its schedules want."""
        self._module = relax.transform.AttachAttrLayoutFreeBuffers()(module)
        self._target = target
        self._budget = budget
        self._store = Store(records, target)
        tasks = [Task(one, self._store) for one in ms.relax_integration.extract_tasks(self._module, target)]
        self._tasks = sorted(tasks, key=lambda task: task.key)
        # Half of a small budget is spread evenly.
        self._round_length = max(min(budget // max(2 * len(tasks), 1), LONGEST_ROUND), 1)

    def run_round(self) -> int | None:
        """Returns how much of the budget was spent before the round, or None if there was no more to do."""
        shares = self._shares()
        task = next((task for task, share in shares.items() if share > len(task.trials)), None)
        if task is None:
            return None
        missing = shares[task] - len(task.trials)
        trials = self._search.measure(task, missing)
        # Without a compiler, for one, every trial fails. That says nothing of the schedules, and must not be kept.
        earlier = [trial for one in self._tasks for trial in one.trials]
        if self._search.last_error and all(trial.seconds == FAILED for trial in earlier + trials):
            raise OSError(f"no trial of its tuner ran: {self._search.last_error}")
        self._store.add(task.key, trials)
        task.read(self._store)
        return sum(shares.values()) - missing

    def scheduled(self) -> tuple[tvm.IRModule, str]:
        """The module with the best schedule for each kernel and its weights packed, and words for the label."""
        shares = self._shares()
        database = ms.database.MemoryDatabase()
        for task, share in shares.items():
            if best := task.best(share):
                task.commit(best, database)
        with database:
            module = relax.transform.MetaScheduleApplyDatabase()(self._module)
        module = relax.transform.FoldConstant()(relax.transform.SplitLayoutRewritePreproc()(module))
        spent = sum(len(task.trials[:share]) for task, share in shares.items())
        return module, f"tuned by MetaSchedule in {spent} trials, {len(database)} of {len(shares)} kernels scheduled"

    @cached_property
    def _search(self) -> Search:
        return Search(self._target, self._round_length)

    def _shares(self) -> dict[Task, int]:
        """Deals out the budget in rounds, up to and including the first round that is still to be measured."""
        shares = dict.fromkeys(self._tasks, 0)
        promises = {task: task.promise(0) for task in self._tasks}
        while promises and (left := self._budget - sum(shares.values())) > 0:
            task = max(promises, key=promises.__getitem__)
            shares[task] += min(self._round_length, left)
            if task.is_exhausted and shares[task] >= len(task.trials):
                shares[task] = len(task.trials)
                del promises[task]
            elif shares[task] > len(task.trials):
                break
            else:
                promises[task] = task.promise(shares[task])
        return shares
