"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import sys
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from slopecast import __version__
from slopecast.storage.errors import InputError
from slopecast.tasks.runtime.collector import collect_rarely

from . import alerts
from .arguments import SiteFile, SiteFiles
from .interrupts import ending_promptly
from .terminal import (
    be_verbose,
    configure_process,
    explained_failures,
    require_server,
    say,
    use_any_server,
)

app = typer.Typer(
    help="Landslide displacement forecasts, alert levels and bulletins.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(alerts.app)

_DAY: dict[str, Any] = {"parser": date.fromisoformat, "metavar": "YYYY-MM-DD"}
AsOf = Annotated[
    date | None,
    typer.Option(**_DAY, help="The replay that knows only the data up to this day."),
]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", callback=be_verbose, help="Show each task's state.")
]
PickupDeadline = Annotated[
    float, typer.Option(min=0, help="Seconds to wait for a training worker before using the CPU.")
]


def main() -> None:
    """The `slopecast` program."""
    collect_rarely()
    configure_process()
    with ending_promptly(), explained_failures():
        app()


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show it.")] = False,
    verbose: Verbose = False,
) -> None:
    if version:
        print(f"slopecast {__version__}")
        raise typer.Exit


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"),
    verbose: Verbose = False,
) -> None:
    """Write a synthetic example site, and refresh it."""
    from slopecast.storage.demo import write_demo

    file = write_demo(folder, date.today())
    say(f"The synthetic site is {file}")
    refresh([file])


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    output: Annotated[Path, typer.Option(help="The site file to write.")] = Path("site.toml"),
) -> None:
    """Inspect your monitoring files, and write a commented site file for them."""
    from slopecast.tasks.ingest.describe import describe_files

    if output.exists():
        raise InputError(f"{output} exists already. Name another file with --output.")
    output.write_text(describe_files(files, output), encoding="utf-8")
    say(f"Wrote {output}. Read it through, then run: slopecast refresh {output}")


@app.command()
def prepare(site: SiteFile, verbose: Verbose = False) -> None:
    """Fetch, validate, align and decompose."""
    file = _ready_to_run(site)
    from slopecast.flows.prepare import prepare

    prepare(file)


@app.command()
def refresh(
    sites: SiteFiles,
    as_of: AsOf = None,
    dask_scheduler: Annotated[
        str | None, typer.Option(help="Run the sites on the Dask cluster at this address.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Run every stage, through to the forecast, the alerts and the bulletin."""
    from slopecast.storage.site.file import site_file

    from .summary import refresh_summary

    if len(sites) > 1 or dask_scheduler:
        require_server() if dask_scheduler else use_any_server()
        from slopecast.flows.fleet import fleet

        fleet([str(site_file(site)) for site in sites], as_of, dask_scheduler)
    else:
        with alerts.failure_recorded(sites[0], is_replay=bool(as_of)):
            file = _ready_to_run(sites[0])
        from slopecast.flows.refresh import refresh

        refresh(file, as_of)
    for site in sites:
        print(refresh_summary(site, as_of))


@app.command()
def backtest(
    site: SiteFile,
    first_origin: Annotated[
        date | None, typer.Option(**_DAY, help="Leave out earlier origins.")
    ] = None,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="`issued` is the operational forecast.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Score the models on rolling origins."""
    from slopecast.storage.site.file import check_model_names

    from .summary import backtest_summary

    names = [name.strip() for name in models.split(",")] if models else None
    check_model_names(names or [])
    file = _ready_to_run(site)
    from slopecast.flows.backtest import backtest

    backtest(file, first_origin, names)
    print(backtest_summary(site))


@app.command()
def study(
    site: SiteFile,
    paper: Annotated[Literal["attention-moe", "tsd-tet"], typer.Option()],
    station: Annotated[str | None, typer.Option(help="The station to study.")] = None,
    only: Annotated[str | None, typer.Option(metavar="EXPERIMENT", help="Run just this.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run it all at small sizes.")] = False,
    verbose: Verbose = False,
) -> None:
    """Run a paper's experiments, and write its report."""
    file = _ready_to_run(site)
    from slopecast.flows.study import study

    print(study(file, paper, station, only, quick))


@app.command()
def export(site: SiteFile, table: str, as_of: AsOf = None) -> None:
    """Print the latest published table as CSV."""
    from slopecast.storage.site.file import open_site
    from slopecast.storage.store.export import write_csv

    write_csv(open_site(site, as_of)[1].table(table), sys.stdout.buffer)


@app.command()
def status(sites: SiteFiles) -> None:
    """Show each site's alert level, freshness and last run."""
    from .status import status_table

    print(status_table(sites))


@app.command()
def up(
    sites: SiteFiles,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 4200,
    host: Annotated[str, typer.Option(help="Beyond loopback, it needs a password.")] = "127.0.0.1",
    pickup_deadline: PickupDeadline = 300,
    verbose: Verbose = False,
) -> None:
    """Run a Prefect server, workers, the deployments and a file watcher on this machine."""
    from slopecast.deployments.stack import up

    up([Path(_checked_site_file(site)) for site in sites], host, port, pickup_deadline)


@app.command()
def deploy(sites: SiteFiles, pickup_deadline: PickupDeadline = 300) -> None:
    """Register the deployments on the Prefect server at PREFECT_API_URL."""
    files = [Path(_checked_site_file(site)) for site in sites]
    require_server()
    from slopecast.deployments.register import register

    print(*register(files, pickup_deadline), sep="\n")


@app.command()
def notify(site: SiteFile) -> None:
    """Announce that data has landed, which starts a deployed refresh."""
    from slopecast.storage.site.file import open_site

    name = open_site(_checked_site_file(site))[0].name
    require_server()
    from slopecast.deployments.watcher import notify

    notify(name)
    say(f"A refresh of {name} starts once no more data has landed for a while.")


@app.command()
def prune(
    sites: SiteFiles,
    keep_days: Annotated[float, typer.Option(min=0, help="Keep all that is younger.")] = 90,
) -> None:
    """Delete old fits and intermediate results. Issued forecasts are never touched."""
    from slopecast.storage.site.file import open_site
    from slopecast.storage.store.prune import prune

    for site, store in [open_site(site) for site in sites]:
        files, size = prune(store, keep_days)
        print(f"{site.name}: deleted {files} files, {size / 1e6:.1f} MB")


@app.command()
def moved(site: SiteFile) -> None:
    """Tell a site's store that the site file was moved or renamed."""
    from slopecast.storage.site.file import record_move

    say(f"{record_move(site).url} now belongs to {site}")


def _checked_site_file(site: Path) -> str:
    """A faulty site file, or another site's store, is reported before a server starts."""
    from slopecast.storage.site.file import open_site, site_file

    open_site(site)[1].manifest()
    return str(site_file(site))


def _ready_to_run(site: Path) -> str:
    """The checked site file. A flow may be imported after this, which settles its server."""
    file = _checked_site_file(site)
    use_any_server()
    return file
