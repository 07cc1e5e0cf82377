"""Addresses as they may be shown."""

import re


def shown(location: str) -> str:
    """A location without its credentials or query string, fit for a message."""
    if "://" not in location:
        return location
    # A password may hold any character, but a colon before digits and a slash marks a port.
    bare = re.sub(r"://([^/:]*:(?!\d+[/?])[^@]*@)?([^/?]*@)?", "://", location)
    return re.sub(r"[?#].*", "", bare, flags=re.S)
