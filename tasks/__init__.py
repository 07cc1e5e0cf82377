"""One Prefect task per stage: load, call, save."""
