"""Keys for reuse: a result is named by its inputs, its settings and the code that makes it."""

import hashlib
import sys
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import grimp
import numpy as np
import pandas as pd
from pydantic_core import to_json

_ROOT = Path(__file__).parents[2]
# Imports that are installed under another name, or that hand their work on to other libraries.
_DISTRIBUTIONS = {
    "chronos": ["chronos-forecasting", "transformers"],
    "dateutil": ["python-dateutil"],
    "pandas": ["pandas", "pyarrow"],
    "PIL": ["pillow"],
    "PyEMD": ["EMD-signal"],
    "xarray": ["xarray", "netCDF4", "h5netcdf", "scipy"],
}


def result_key(name: str, module: str, inputs: Any) -> str:
    """The key of what the code in `module` makes of `inputs`. `name` only makes it readable."""
    content = to_json([code_digest(module), inputs], fallback=_describe, inf_nan_mode="strings")
    return f"{name}-{hashlib.sha256(content).hexdigest()[:32]}"


@cache
def code_digest(module: str) -> str:
    """A hash of a module and of all that it imports, inside functions too.

    slopecast's modules count by their source, and libraries by their versions.
    """
    digest = hashlib.sha256()
    for name in sorted({module, *_import_graph().find_upstream_modules(module)}):
        if name.partition(".")[0] == "slopecast":
            path = _ROOT.joinpath(*name.split(".")[1:])
            source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            digest.update(source.read_bytes())
        elif name not in sys.stdlib_module_names:
            digest.update(f"{name} {library_versions(name)}".encode())
    return digest.hexdigest()


@cache
def library_versions(import_name: str) -> list[str]:
    """The versions of the installed distributions that do an import's work."""
    names = _DISTRIBUTIONS.get(import_name, [import_name])
    installed = filter(None, (next(iter(distributions(name=name)), None) for name in names))
    # Without the build tag, so that a GPU worker and a CPU worker agree.
    return [distribution.version.partition("+")[0] for distribution in installed]


@cache
def _import_graph() -> grimp.ImportGraph:
    return grimp.build_graph("slopecast", include_external_packages=True, cache_dir=None)


def _describe(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return [list(value.columns), _describe(np.asarray(pd.util.hash_pandas_object(value)))]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, range):
        return [value.start, value.stop, value.step]
    raise TypeError(f"A {type(value).__name__} cannot be part of a stage's key")
