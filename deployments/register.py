"""Register pools, deployments, triggers and the automation for dead runs. Safe to repeat."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, StateType
from prefect.events import DeploymentEventTrigger
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from slopecast.flows.fleet import fleet
from slopecast.flows.refresh import refresh
from slopecast.flows.study import study
from slopecast.flows.train import train_batch
from slopecast.models.studies.papers import Paper
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import Site, namesakes, open_site, store_root
from slopecast.tasks.runtime.events import DATA_LANDED, site_resource_id
from slopecast.tasks.runtime.training_pool import DEADLINE_VARIABLE, TRAINING_DEPLOYMENT

CPU_POOL = "slopecast-cpu"
TRAINING_POOL = "slopecast-training"
TAG = "slopecast"
_HEARTBEAT_S = 30
_DEAD_RUNS = "slopecast: mark silent runs as crashed"


def register(files: Sequence[Path], pickup_deadline_s: float) -> list[str]:
    """Register all that these site files need. Returns the deployments, as `flow/deployment`."""
    sites = [open_site(file)[0] for file in files]
    if refused := namesakes(files):
        raise InputError("\n".join(refused.values()))
    shared = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(_HEARTBEAT_S)}
    if os.environ.get("SLOPECAST_STORE"):
        shared["SLOPECAST_STORE"] = store_root(files[0])
    on_cpu = shared | {DEADLINE_VARIABLE: str(pickup_deadline_s)}

    with get_client(sync_client=True) as client:
        for pool in CPU_POOL, TRAINING_POOL:
            _create_pool(client, pool)
        _watch_for_dead_runs(client)
    paths = [str(file) for file in files]
    return [
        *(_deploy_refresh(site, path, on_cpu) for site, path in zip(sites, paths, strict=True)),
        _deploy(fleet, "fleet", CPU_POOL, on_cpu, parameters={"sites": paths}),
        *(
            _deploy(study, paper, CPU_POOL, on_cpu, parameters={"site": paths[0], "paper": paper})
            for paper in get_args(Paper)
        ),
        _deploy(train_batch, TRAINING_DEPLOYMENT.partition("/")[2], TRAINING_POOL, shared),
    ]


def _deploy_refresh(site: Site, path: str, environment: dict[str, str]) -> str:
    # It fires once no further event has come for a while, so a burst of files gives one run.
    # Without `for_each`, Prefect would fire it again and again with no event at all.
    landed = DeploymentEventTrigger(
        name=f"slopecast: refresh {site.name} when data lands",
        match={"prefect.resource.id": site_resource_id(site.name)},
        after={DATA_LANDED},
        expect={DATA_LANDED},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=timedelta(seconds=site.schedule.settle_s),
    )
    return _deploy(
        refresh,
        site.name,
        CPU_POOL,
        environment,
        parameters={"site": path, "wait_for_rest": True},
        schedule=Cron(site.schedule.cron, timezone=site.schedule.timezone, slug="monthly"),
        triggers=[landed],
        concurrency_limit=ConcurrencyLimitConfig(limit=1),
    )


def _deploy(
    flow: Flow[..., Any], name: str, pool: str, environment: dict[str, str], **options: Any
) -> str:
    # A module path needs no checkout or image: the worker imports the installed package.
    deployment: Any = flow.to_deployment(
        name,
        work_pool_name=pool,
        entrypoint_type=EntrypointType.MODULE_PATH,
        job_variables={"env": environment},
        tags=[TAG],
        **options,
    )
    deployment.apply()
    return f"{flow.name}/{name}"


def _create_pool(client: SyncPrefectClient, name: str) -> None:
    # `prefect work-pool create` would make the server fetch this template from the internet.
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=name, type="process", base_job_template=template)
        )


def _watch_for_dead_runs(client: SyncPrefectClient) -> None:
    """A run whose machine died stays Running, and keeps its slot, until something crashes it."""
    automation = AutomationCore(
        name=_DEAD_RUNS,
        trigger=EventTrigger(
            match={"prefect.resource.id": "prefect.flow-run.*"},
            # Runs from the command line beat more slowly, and have no tag.
            match_related={"prefect.resource.id": f"prefect.tag.{TAG}"},
            after={"prefect.flow-run.heartbeat"},
            expect={"prefect.flow-run.*"},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=timedelta(seconds=3 * _HEARTBEAT_S),
        ),
        # It is not forced, so a late heartbeat cannot crash a run that has finished.
        actions=[ChangeFlowRunState(state=StateType.CRASHED, message="Its worker fell silent.")],
    )
    if existing := client.read_automations_by_name(_DEAD_RUNS):
        client.update_automation(existing[0].id, automation)
    else:
        client.create_automation(automation)
