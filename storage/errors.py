"""Errors that are shown to the user as a message, without a traceback."""


class InputError(Exception):
    """Something that the user must put right, so a retry will not help.

    The message names the file, the place in it and the remedy.
    """


class SourceUnavailableError(Exception):
    """A remote source did not answer. A later attempt may succeed."""
