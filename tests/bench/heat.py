"""One point's contestants, in a process of their own: first compiled, and later, when told to, checked and timed.

Many such processes compile at once. A new process also means a new dynamo, which can never reach its recompile limit.
"""

import contextlib
import fcntl
import functools
import gc
import importlib.metadata
import signal
import tempfile
import time
import traceback

import torch
import torch._functorch.config
from torch._inductor.runtime.benchmarking import benchmarker

from bench.copy_kernel import THREADS, call_of_copy, draw_copy
from bench.cudnn_graphs import cudnn
from bench.libraries import NoSuchOp, liger, quack
from bench.natural import natural_function
from bench.stopwatch import RECORDED_BYTES, Recording, count_sets, race, time_for_autotuner
from bench.trial import Trial, export_op

DEVICE = "cuda"
SETTLING_SECONDS, MUCH_MEMORY = 0.2, 8e9  # freeing so many bytes slows the GPU for so long


def _compiled(trial, **options):
    function = torch.compile(natural_function(trial.point.spec), fullgraph=True, dynamic=False, options=options)
    return functools.partial(trial.call_of, function)


# A crash costs all that was compiled before it, and the deadline falls on what comes last.
CONTESTANTS = {
    "quack": quack,
    "cudnn": cudnn,
    "liger": liger,
    "fntune": lambda trial: functools.partial(trial.call_of, trial.op),
    "eager": lambda trial: functools.partial(trial.call_of, natural_function(trial.point.spec)),
    "compile": _compiled,
    "tuned": functools.partial(_compiled, max_autotune=True, coordinate_descent_tuning=True),
}
PACKAGES = {"quack": "quack", "cudnn": "cudnn", "liger": "liger_kernel"}


class OutOfTime(BaseException):
    """No Exception, which the compiler would catch."""


@contextlib.contextmanager
def _until(deadline):
    def expire(*_):
        raise OutOfTime

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 1e-6))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextlib.contextmanager
def _holding(lock):
    with open(lock) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _version(name, point):
    if name == "fntune":
        return point.result("show")["variant"]
    if name == "cudnn":
        return importlib.import_module(name).backend_version_string()
    return importlib.metadata.version({"quack": "quack-kernels", "liger": "liger-kernel"}.get(name, "torch"))


class Heat:
    def __init__(self, point, lock, announce):
        """`announce` is told who is running, so that a crash is put down to them."""
        self.lock, self.announce = lock, announce
        self.entered, self.outcomes = {}, {}
        with _holding(lock):  # the search has it first
            pass
        torch.cuda.set_stream(torch.cuda.Stream())
        torch.autograd.set_multithreading_enabled(False)  # or the deadline could not interrupt a backward pass
        torch._functorch.config.donated_buffer = False  # backward runs many times on what one forward saved
        benchmarker.benchmark_gpu = _holding(lock)(time_for_autotuner)  # autotuners measure one at a time
        self.folder = tempfile.mkdtemp(dir=lock.parent)
        self.trial = Trial(point, export_op(point, DEVICE, self.folder), DEVICE)

    def _enter(self, name, tensors, deadline):
        """Why it cannot take part, or None."""
        try:
            with _until(deadline):
                call_of = CONTESTANTS[name](self.trial)
                call = call_of(tensors)
                call()
        except NoSuchOp as refusal:
            return {"status": "no op", "detail": str(refusal)}
        except OutOfTime:
            return {"status": "late"}
        except Exception as error:
            is_absent = isinstance(error, ModuleNotFoundError) and error.name == PACKAGES.get(name)
            return {"status": "absent"} if is_absent else {"status": "failed", "detail": traceback.format_exc()}
        # A capture that fails spoils the process, and is cheaper to meet now.
        Recording([call], RECORDED_BYTES)
        self.entered[name] = call_of
        return None

    def _release_memory(self):
        """The other processes need it, and must not measure just after it is freed."""
        torch.cuda.synchronize()
        with _holding(self.lock):
            reserved = torch.cuda.memory_reserved()
            torch.cuda.empty_cache()
            time.sleep(SETTLING_SECONDS * (reserved - torch.cuda.memory_reserved()) / MUCH_MEMORY)

    def compile(self, names, deadline):
        tensors = self.trial.draw()
        for threads in THREADS:
            call_of_copy(*draw_copy(self.trial.point.bytes, DEVICE), threads)()
        for name in filter(names.__contains__, CONTESTANTS):
            self.announce(name)
            started = time.time()
            outcome = self._enter(name, tensors, deadline) or {"version": _version(name, self.trial.point)}
            self._release_memory()
            self.outcomes[name] = outcome | {"compile_seconds": round(time.time() - started, 1)}
        self.announce(None)
        del tensors
        gc.collect()
        self._release_memory()

    def time(self):
        """Each contestant's outcome."""
        settled = time.time() + SETTLING_SECONDS
        trial, moved = self.trial, self.trial.point.bytes
        sets = [*(trial.draw() for _ in range(count_sets(moved) - 1)), trial.draw_to_check()]
        pairs = [draw_copy(moved, DEVICE) for _ in sets]
        expected = trial.expected(sets[-1])
        recordings = {
            threads: Recording([call_of_copy(*pair, threads) for pair in pairs], moved) for threads in THREADS
        }
        assert torch.equal(*pairs[-1])
        for name, call_of in self.entered.items():
            self.announce(name)
            calls = [call_of(tensors) for tensors in sets]
            # Such a call is right only the first time.
            first = getattr(calls[-1], "overwrites_its_input", False) and [each.clone() for each in calls[-1]()]
            recordings[name] = Recording(calls, moved)
            if objection := trial.objection(first or recordings[name].replayed_results(), expected):
                self.outcomes[name] |= {"status": "wrong", "detail": objection}
        self.announce(None)
        time.sleep(max(settled - time.time(), 0))
        times = race({key: each for key, each in recordings.items() if "status" not in self.outcomes.get(key, {})})
        shared = {"copy_us": min(times[threads] for threads in THREADS), "device": torch.cuda.get_device_name()}
        for name in self.outcomes.keys() & times.keys():
            self.outcomes[name] |= {"status": "timed", "us": times[name], **shared}
        return self.outcomes
