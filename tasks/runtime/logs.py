"""Keep a run's log to its story. The UI shows each task's state already."""

import logging
import os

from slopecast.storage.errors import RunError

VERBOSE_VARIABLE = "SLOPECAST_VERBOSE"

# How Prefect's own lines on the course of a run begin.
_ROUTINE = (
    "Finished in state",
    "Beginning",
    "Created",
    "View at",
    "Starting temp",
    "Stopping temp",
)


def tidy_logs() -> None:
    """Filter Prefect's logs, in the UI and on the terminal. Each flow calls this."""
    from prefect.logging.handlers import APILogHandler, PrefectConsoleHandler

    for logger in map(logging.getLogger, ("", "prefect.flow_runs", "prefect.task_runs")):
        if logger.name.startswith("prefect"):
            logger.addFilter(_without_traceback)
        for handler in logger.handlers:
            if isinstance(handler, APILogHandler):
                handler.addFilter(_is_news)
            elif isinstance(handler, PrefectConsoleHandler):
                handler.addFilter(_is_for_terminal)


def _is_news(line: logging.LogRecord) -> bool:
    return line.levelno > logging.INFO or not line.getMessage().startswith(_ROUTINE)


def _is_for_terminal(line: logging.LogRecord) -> bool:
    """A bar shows the progress of training, and a failure's cause is logged before its state."""
    if os.environ.get(VERBOSE_VARIABLE):
        return True
    is_of_a_fit = getattr(line, "task_name", "") == "train" and line.levelno <= logging.INFO
    return not is_of_a_fit and not line.getMessage().startswith(_ROUTINE)


def _without_traceback(line: logging.LogRecord) -> bool:
    """An error that explains itself is logged as its message alone."""
    error = line.exc_info[1] if line.exc_info else None
    if isinstance(error, RunError) or (isinstance(error, OSError) and error.errno):
        line.msg, line.args, line.exc_info = "%s", (str(error),), None
    return True
