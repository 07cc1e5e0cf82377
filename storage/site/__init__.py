"""The site file, and every setting in it."""

from .file import open_site

__all__ = ["open_site"]
