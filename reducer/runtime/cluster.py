"""Ray behind `concurrent.futures.Executor`. Ray does the scheduling, and runs a task again if its worker dies."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from reducer.errors import ReducerError


class RayExecutor(Executor):
    def __init__(self, address: str, threads: int | None = None) -> None:
        if address == "local":
            os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Ray's switch for keeping to loopback.
        try:
            import ray
        except ImportError:
            raise ReducerError("--ray needs Ray. Install it with: pip install 'ray>=2.40'") from None
        self._ray, self._started = ray, not ray.is_initialized()
        if self._started:
            local = {"num_cpus": threads, "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            try:
                ray.init(
                    address, logging_level=logging.ERROR, log_to_driver=False, **(local if address == "local" else {})
                )
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise ReducerError(f"Ray cannot be reached at {address} ({' '.join(str(error).split())}).") from None
        self._max_workers = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        self._call = ray.remote(_call)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return _Task(self._ray, self._call.remote(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._started:
            self._ray.shutdown()


def _call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


class _Task(Future[Any]):
    """Its result stays in Ray's object store until it is asked for, so the driver holds one at a time."""

    def __init__(self, ray: Any, reference: Any) -> None:
        super().__init__()
        self._ray, self._reference = ray, reference

    def result(self, timeout: float | None = None) -> Any:
        try:
            return self._ray.get(self._reference, timeout=timeout)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except self._ray.exceptions.RayError as error:
            raise ReducerError(f"The Ray cluster failed: {str(error).splitlines()[0]}") from None

    def cancel(self) -> bool:
        if self._ray.is_initialized():
            self._ray.cancel(self._reference)
        return True
