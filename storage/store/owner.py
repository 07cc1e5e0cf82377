"""Which site a store belongs to. A site's name cannot say: two sites may have the same one."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel


class Owner(BaseModel):
    """Where a site file lies. Two are the same site if any one of these paths agrees."""

    # As it was given, which holds when a symbolic link is pointed at a newer copy of the site.
    site_file: str
    # With symbolic links followed, which holds however the file is reached.
    real_path: str
    # From a store on a disk, which holds when the two are moved or copied together.
    path_from_store: str | None

    @classmethod
    def of(cls, site_file: Path, store_folder: str | None) -> Self:
        """The paths of a site file. `store_folder` is None for a store that is not on a disk."""
        real_path = site_file.parent.resolve() / site_file.name
        on_one_drive = store_folder and Path(store_folder).anchor == real_path.anchor
        return cls(
            site_file=os.path.normpath(site_file),
            real_path=str(real_path),
            path_from_store=os.path.relpath(real_path, store_folder) if on_one_drive else None,
        )

    def is_same_site(self, other: Self) -> bool:
        """Whether the two agree in any one of their paths."""
        return any(path and path == getattr(other, kind) for kind, path in self)
