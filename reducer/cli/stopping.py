"""How a signal ends the command: by unwinding, which removes drafts, and never with a traceback."""

import signal
import sys
from types import FrameType

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RETRY_SECONDS = 0.01


class Stopped(BaseException):
    """A signal asked the run to end."""


class Stopper:
    """`received` is the first signal. Libraries may turn `Stopped` into any other error, so go by that."""

    def __init__(self) -> None:
        self.received: int | None = None

    def listen(self) -> None:
        sys.unraisablehook = self._lost
        for number in STOPPING:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._receive)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self.received:  # A second signal ends the run at once.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self.received = number
        signal.signal(signal.SIGALRM, self._unwind)
        self._unwind(number, frame)

    def _unwind(self, number: int, frame: FrameType | None) -> None:
        # Compiled modules print whatever is raised while they load, and so does a hook.
        while frame:
            if frame.f_code.co_filename.startswith("<frozen importlib") or frame.f_code is self._lost.__code__:
                signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
                return
            frame = frame.f_back
        raise Stopped

    def _lost(self, error: sys.UnraisableHookArgs) -> None:
        """Python drops an exception that is raised in a finalizer."""
        if not self.received:
            sys.__unraisablehook__(error)
        elif error.exc_type is Stopped:
            signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)

    def finish(self) -> None:
        """The outcome is settled, and no later signal changes it."""
        for number in (*STOPPING, signal.SIGALRM):
            signal.signal(number, lambda number, frame: None)
