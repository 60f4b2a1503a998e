"""`clerk.py KIND SECONDS`: a thread named clerk does a small job every 10 ms, and every 2 s may be held up."""

import ctypes
import mmap
import os
import sys
import threading
import time
from pathlib import Path

LIBC = ctypes.CDLL(None)
LOCK = ctypes.create_string_buffer(64)  # a pthread_mutex_t
STALL_S = 0.25


def take_name(name):
    Path("/proc/thread-self/comm").write_text(name)


def locked(work):
    LIBC.pthread_mutex_lock(LOCK)
    work()
    LIBC.pthread_mutex_unlock(LOCK)


def write(size):
    disk = os.open("/dev/vda", os.O_WRONLY | os.O_DIRECT)
    os.write(disk, mmap.mmap(-1, size))
    os.close(disk)


def spin(seconds=0.002):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def limit_cpu():
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu")
    (group := Path("/sys/fs/cgroup/clerk")).mkdir(exist_ok=True)
    (group / "cpu.max").write_text("10000 300000")
    (group / "cgroup.procs").write_text("0")


def hold_once():
    locked(lambda: time.sleep(12))
    threading.Event().wait()


# The clerk's job, and the trouble.
KINDS = {
    "calm": (lambda: locked(spin), lambda: None),
    "lock": (lambda: locked(spin), lambda: locked(lambda: time.sleep(STALL_S))),
    "long lock": (lambda: locked(spin), hold_once),
    "disk": (lambda: write(4096), lambda: write(1 << 20)),
    "quota": (spin, limit_cpu),
}


def main(kind, seconds):
    job, trouble = KINDS[kind]

    def make_trouble():
        take_name("rival")
        while True:
            time.sleep(2)
            trouble()

    print("ready", flush=True)
    sys.stdin.readline()
    threading.Thread(target=make_trouble, daemon=True).start()
    take_name("clerk")
    end = time.monotonic() + float(seconds)
    while time.monotonic() < end:
        job()
        time.sleep(0.01)


if __name__ == "__main__":
    main(*sys.argv[1:])
