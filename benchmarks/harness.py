"""What the benchmarks share: the real records, the command, and Markdown tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SLOPECAST_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
COMMAND = Path(sys.executable).with_name("slopecast")


def real_site(name: str) -> Path:
    if not (folder := DATA / "sites" / name).is_dir():
        sys.exit(f"{folder} is missing. Set SLOPECAST_REFERENCE_DATA; see docs/accuracy.md.")
    return folder


def timed(*command: object) -> float:
    """Run a program to its end, and return its wall time in seconds."""
    start = time.perf_counter()
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr[-4000:])
    return time.perf_counter() - start


def show(title: str, rows: object, digits: int = 2) -> None:
    table = pd.DataFrame(rows).astype(object).where(lambda cells: cells.notna(), None)
    print(f"\n{title}\n\n{table.to_markdown(index=False, floatfmt=f'.{digits}f')}", flush=True)
