"""The same work in this process, on local cores or on a Dask cluster."""

from __future__ import annotations

import random
import sys
import threading
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pickle import PicklingError
from typing import Any

import numpy as np

from fewbits.comparing.study import Study
from fewbits.comparing.trial import Trials, try_all
from fewbits.errors import FewbitsError, LinkError, UsageError, require

_CONNECT_SECONDS = 5
_RANDOM_STATE_LOCK = threading.Lock()


@contextmanager
def own_random_state() -> Iterator[None]:
    """Sensors may draw from the global generators, so threads take turns and put them back."""
    with _RANDOM_STATE_LOCK:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _work(study: Study, seed: int) -> Trials:
    # What a sensor prints must not end up in the result.
    with own_random_state(), redirect_stdout(sys.stderr):
        return try_all(study, seed)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from importlib.metadata import version

    from joblib import parallel_config

    try:
        import distributed
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask. Install it: pip install 'fewbits[dask]'."
        ) from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS)
    except ValueError:
        raise UsageError(f"--scheduler takes tcp://HOST:PORT, not {address!r}.") from None
    except OSError:
        raise LinkError(
            f"No Dask scheduler answers at {address}. Check the address, or start one with "
            "`dask scheduler`."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=2 * _CONNECT_SECONDS)
        except dask.TimeoutError:
            raise LinkError(
                f"The Dask scheduler has no workers. Start some with `dask worker {address}`."
            ) from None
        ours = version("fewbits")
        for worker, theirs in client.run(version, "fewbits", on_error="return").items():
            require(theirs == ours, f"The worker {worker} lacks fewbits {ours}. Install it there.")
        with parallel_config(backend="dask", client=client):
            yield


def try_problems(
    study: Study, seeds: Sequence[int], jobs: int | None, scheduler: str | None
) -> Generator[Trials, None, None]:
    """Each problem's trials, in the order of the seeds."""
    from joblib import Parallel, delayed

    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_cluster(scheduler))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # after Ctrl-C
        work = Parallel(min(jobs, len(seeds)) if jobs else -1, return_as="generator")
        try:
            yield from stack.enter_context(closing(work(delayed(_work)(study, s) for s in seeds)))
        except PicklingError:
            raise UsageError("An object of yours cannot go to a worker. Use --jobs 1.") from None
        except BrokenExecutor:
            raise FewbitsError(
                "A worker process died, perhaps for lack of memory. Try --jobs 1."
            ) from None
