"""Python's garbage collector, set for a process that imports large libraries and then ends."""

import atexit
import gc


def collect_rarely() -> None:
    """By default it slows the import of Prefect and torch, and delays the exit."""
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
