"""Keys for reuse: a result is named by its inputs, its settings and the code that makes it."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

_ROOT = Path(__file__).parents[2]
_LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "torch")
# Parsing the source instead would add half a second to every run.
_OWN_IMPORT = re.compile(r"^ *from ((?:\.|slopecast)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def result_key(name: str, module: str, inputs: Any) -> str:
    """`module` is where the work starts. The modules that it imports count too."""
    content = to_json([code_digest(module), inputs], fallback=_describe, inf_nan_mode="strings")
    return f"{name}-{hashlib.sha256(content).hexdigest()[:32]}"


def _describe(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return [list(value.columns), _describe(np.asarray(pd.util.hash_pandas_object(value)))]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, range):
        return [value.start, value.stop, value.step]
    raise TypeError(f"A {type(value).__name__} cannot be part of a stage's key")


@cache
def code_digest(module: str) -> str:
    reached, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in reached and _source_file(name).exists():
            reached.add(name)
            pending += _imports(name)
    digest = hashlib.sha256(_library_versions().encode())
    for name in sorted(reached):
        source = _source_file(name)
        for file in [source, *sorted(source.parent.glob("templates/*"))]:
            digest.update(file.read_bytes())
    return digest.hexdigest()


@cache
def _library_versions() -> str:
    # Without the build tag, so that a GPU worker and a CPU worker agree.
    return " ".join(version(library).partition("+")[0] for library in _LIBRARIES)


def _source_file(module: str) -> Path:
    path = _ROOT.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _imports(module: str) -> list[str]:
    """What a module imports from this package, inside functions too."""
    source = _source_file(module)
    package = module if source.stem == "__init__" else module.rpartition(".")[0]
    names = []
    for relative, imported in _OWN_IMPORT.findall(source.read_text("utf-8")):
        base = resolve_name(relative, package)
        names += [base, *(f"{base}.{name}" for name in re.findall(r"\w+", imported))]
    return names
