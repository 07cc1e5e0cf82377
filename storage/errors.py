"""Errors that are shown to the user as a message, without a traceback."""


class RunError(Exception):
    """A failure whose message says all that there is to say."""


class InputError(RunError):
    """Something that the user must put right, so a retry will not help.

    The message names the file, the place in it and the remedy.
    """


class SourceUnavailableError(RunError):
    """A remote source did not answer. A later attempt may succeed."""
