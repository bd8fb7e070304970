"""Start one command and report its cost: `python -I -S launcher.py REPORT_FD COMMAND...`.

A child's peak RSS starts at its parent's, even across exec, so a harness that has generated data cannot be the
parent. This process imports next to nothing and holds about 8 MB, which is thus the least that can be measured.
It writes two lines to REPORT_FD: the command's process id, then its exit status, wall time, CPU time and peak RSS.
"""

import os
import sys
import time


def main() -> None:
    report, argv = int(sys.argv[1]), sys.argv[2:]
    os.set_inheritable(report, False)
    start = time.perf_counter()
    pid = os.posix_spawnp(argv[0], argv, os.environ)
    os.write(report, f"{pid}\n".encode())
    _, status, usage = os.wait4(pid, 0)
    wall_seconds = time.perf_counter() - start
    cpu_seconds = usage.ru_utime + usage.ru_stime
    rss_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    os.write(report, f"{os.waitstatus_to_exitcode(status)} {wall_seconds} {cpu_seconds} {rss_bytes}\n".encode())


if __name__ == "__main__":
    main()
