"""A pool of worker processes, each with its own threads and GPUs, that stop when their runner dies.

Loading torch, PyG and Lightning takes longer than many a trial, so a worker serves one task after another. A worker
whose task crashes is replaced, and so no task inherits a broken state. Tasks and answers are lines of JSON on pipes.
"""

import json
import os
import pkgutil
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from holder.support.errors import HolderError, MissingDataError
from holder.support.resources import cpu_count, spare_full_collections

SendProgress = Callable[[dict[str, Any]], None]
RANK_GRACE_SECONDS = 2  # for rank 0 to give its own message, when all ranks fail alike
# The variables by which torchrun and srun tell a process that it is one of several.
_OF_A_RANK = {"RANK", "LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE"}
_OF_A_RANK |= {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_USE_AGENT_STORE", "SLURM_STEP_NUM_TASKS"}
_ERRORS = {error.__name__: error for error in (HolderError, MissingDataError)}


@dataclass(frozen=True)
class Job:
    """A call of `function` ("module:name") with `arguments` and `report=`. What it prints is added to `log`."""

    function: str
    arguments: dict[str, Any]
    log: str


def ignore(message: dict[str, Any]) -> None:
    """A progress callback that does nothing."""


def slot_environments(jobs: int, gpus: Sequence[str], gpus_per_job: int = 1) -> list[dict[str, str]]:
    """Share out the cores evenly and the GPUs in turn among `jobs` workers."""
    threads = max(1, int(os.environ.get("OMP_NUM_THREADS") or cpu_count()) // jobs)
    slots = [dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))] * jobs
    if not gpus:
        return slots
    shares = [gpus[start : start + gpus_per_job] for start in range(0, len(gpus) - gpus_per_job + 1, gpus_per_job)]
    shares = shares or [gpus]
    return [{**slot, "CUDA_VISIBLE_DEVICES": ",".join(shares[i % len(shares)])} for i, slot in enumerate(slots)]


def child_environment(changes: Mapping[str, str]) -> dict[str, str]:
    """Our environment with `changes`, in which a child imports this very copy of holder and is nobody's rank."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_RANK}
    return {**inherited, "PYTHONPATH": os.pathsep.join(filter(None, paths)), **changes}


class Worker:
    """One process, started on first use. With `single`, it gets its one job on the command line instead of the pipe,
    so that it can start copies of itself, as Lightning does for DDP."""

    def __init__(self, environment: Mapping[str, str], single: bool = False) -> None:
        self.environment, self.single = environment, single
        self.process: subprocess.Popen[str] | None = None
        self.closed, self.lock = False, threading.Lock()

    def call(self, job: Job, report: SendProgress) -> Any:
        line = json.dumps(asdict(job))
        with self.lock:
            if self.closed:  # a pool's thread can take one more job while the pool is closing
                raise HolderError("The worker has been stopped.")
            process = self.process = self.process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *([line] if self.single else [])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=child_environment(self.environment),
            )
            assert process.stdin and process.stdout
            if not self.single:
                with suppress(BrokenPipeError):
                    print(line, file=process.stdin, flush=True)
        for answer in map(json.loads, process.stdout):
            if "report" in answer:
                report(answer["report"])
            elif "value" in answer:
                return answer["value"]
            else:
                if answer["error"] not in _ERRORS:
                    self._end_process()
                raise _ERRORS.get(answer["error"], HolderError)(answer["message"])
        self._end_process()
        hint = " The usual cause is too little memory: use fewer jobs." if process.returncode == -9 else ""
        raise HolderError(f"A worker ended with status {process.returncode}.{hint} Its output is in {job.log}.")

    def close(self) -> None:
        self.closed = True
        self._end_process()

    def _end_process(self) -> None:
        with self.lock:
            process, self.process = self.process, None
        if process is not None and process.stdin:
            with suppress(BrokenPipeError):
                process.stdin.close()
            process.wait()


class Pool:
    """One worker for each slot, given as its changes to the environment. Leaving the `with` block ends them."""

    def __init__(self, slots: Sequence[Mapping[str, str]]) -> None:
        self.workers = [Worker(slot) for slot in slots]
        self.threads = ThreadPoolExecutor(len(slots))
        self.idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self.workers:
            self.idle.put(worker)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in self.workers:
            worker.close()

    def run(self, jobs: Sequence[Job], report: SendProgress = ignore) -> Iterator[tuple[int, Any]]:
        """Start the jobs in order. As each ends, yield its number with its value, or with its HolderError."""
        futures = {self.threads.submit(self._call, job, report): number for number, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures[future], future.result()

    def _call(self, job: Job, report: SendProgress) -> Any:
        worker = self.idle.get()
        try:
            return worker.call(job, report)
        except HolderError as error:
            return error
        finally:
            self.idle.put(worker)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the runner's to handle
    spare_full_collections()
    answers = os.fdopen(os.dup(1), "w")
    # A DDP rank above 0 is a copy that Lightning started. Its standard output is already the log.
    is_copy = len(sys.argv) > 1 and os.environ.get("LOCAL_RANK", "0") != "0"
    pending: queue.SimpleQueue[str] = queue.SimpleQueue()

    def answer(**message: Any) -> None:
        print(json.dumps(message), file=answers, flush=True)

    def listen() -> None:
        # The pipe closes when the runner ends, however it ends.
        for line in os.fdopen(os.dup(0)):
            pending.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    for line in sys.argv[1:]:
        pending.put(line)
    while True:
        job = Job(**json.loads(pending.get()))
        Path(job.log).parent.mkdir(parents=True, exist_ok=True)
        with Path(job.log).open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        try:
            value = pkgutil.resolve_name(job.function)(**job.arguments, report=lambda message: answer(report=message))
            sys.stdout.flush()
            answer(value=value)
            continue
        except HolderError as error:
            kind = MissingDataError if isinstance(error, MissingDataError) else HolderError
            answer(error=kind.__name__, message=str(error))
        except OSError as error:  # the disk may be too full for a traceback
            answer(error="HolderError", message=f"{error}. Check the path, its permissions and the free space.")
        except Exception as error:
            traceback.print_exc()
            answer(error="crash", message=f"{type(error).__name__}: {error} (the traceback is in {job.log})")
        if is_copy:  # the other ranks would wait for this one as long as it lives
            time.sleep(RANK_GRACE_SECONDS)
            os._exit(1)


if __name__ == "__main__":
    _serve()
