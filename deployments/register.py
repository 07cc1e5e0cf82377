"""Register pools, deployments, triggers and the automation for dead runs. Safe to repeat."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import (
    DeploymentScheduleCreate,
    DeploymentUpdate,
    WorkPoolCreate,
)
from prefect.client.schemas.objects import ConcurrencyLimitConfig, StateType
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import DeploymentEventTrigger
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from slopecast.flows.acknowledge import acknowledge
from slopecast.flows.fleet import fleet
from slopecast.flows.refresh import refresh
from slopecast.flows.study import study
from slopecast.flows.train import train_batch
from slopecast.models.studies.papers import Paper, study_of
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import Site, namesakes, open_site, store_root
from slopecast.storage.store.links import PAGES_VARIABLE
from slopecast.tasks.runtime.events import DATA_LANDED, site_resource_id
from slopecast.tasks.runtime.training_pool import DEADLINE_VARIABLE, TRAINING_DEPLOYMENT

CPU_POOL = "slopecast-cpu"
TRAINING_POOL = "slopecast-training"
# The CPU pool's queues. `up` serves the first with one worker and the others with another, so that
# no refresh waits for a study, and no decision for either.
REFRESHES, STUDIES, DECISIONS = "default", "studies", "decisions"
TAG = "slopecast"
_STUDIES_AT_ONCE = 2
_OWN_SCHEDULE = "monthly"
_HEARTBEAT_S = 30
_DEAD_RUNS = "slopecast: mark silent runs as crashed"


def local_workers() -> dict[str, list[str]]:
    """The workers of `up` by name, each with its options for `prefect worker start`."""
    refreshes_at_once = str(max((os.cpu_count() or 1) // 2, 2))
    on_cpu = ["--pool", CPU_POOL, "--work-queue"]
    return {
        "refresh worker": [*on_cpu, REFRESHES, "--limit", refreshes_at_once],
        # It needs no limit, since the queue of studies has its own.
        "worker for studies and decisions": [*on_cpu, STUDIES, "--work-queue", DECISIONS],
        "training worker": ["--pool", TRAINING_POOL, "--limit", "1"],
    }


def register(files: Sequence[Path], pickup_deadline_s: float) -> list[str]:
    """Register all that these site files need. Returns the deployments, as `flow/deployment`."""
    sites = [open_site(file)[0] for file in files]
    if refused := namesakes(files):
        raise InputError("\n".join(refused.values()))
    shared = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(_HEARTBEAT_S)}
    if os.environ.get("SLOPECAST_STORE"):
        shared["SLOPECAST_STORE"] = store_root(files[0])
    if os.environ.get(PAGES_VARIABLE):
        shared[PAGES_VARIABLE] = os.environ[PAGES_VARIABLE]
    on_cpu = shared | {DEADLINE_VARIABLE: str(pickup_deadline_s)}

    with get_client(sync_client=True) as client:
        for pool in CPU_POOL, TRAINING_POOL:
            _create_pool(client, pool)
        with suppress(ObjectAlreadyExists):
            client.create_work_queue(
                STUDIES, concurrency_limit=_STUDIES_AT_ONCE, work_pool_name=CPU_POOL
            )
        _watch_for_dead_runs(client)
    paths = [str(file) for file in files]
    return [
        *(_deploy_refresh(site, path, on_cpu) for site, path in zip(sites, paths, strict=True)),
        *(
            _deploy(acknowledge, site.name, CPU_POOL, shared, DECISIONS, parameters={"site": path})
            for site, path in zip(sites, paths, strict=True)
        ),
        _deploy(fleet, "fleet", CPU_POOL, on_cpu, parameters={"sites": paths}),
        *(_deploy_study(paper, paths[0], on_cpu) for paper in get_args(Paper)),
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
    name = _deploy(
        refresh,
        site.name,
        CPU_POOL,
        environment,
        parameters={"site": path, "wait_for_rest": True},
        triggers=[landed],
        concurrency_limit=ConcurrencyLimitConfig(limit=1),
    )
    _set_own_schedule(name, CronSchedule(cron=site.schedule.cron, timezone=site.schedule.timezone))
    return name


def _set_own_schedule(name: str, cron: CronSchedule) -> None:
    """Given with the deployment, it would replace the schedules that users have added."""
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(name)
        own = [schedule for schedule in deployment.schedules if schedule.slug == _OWN_SCHEDULE]
        if not own:
            created = DeploymentScheduleCreate(schedule=cron, slug=_OWN_SCHEDULE)
            client.create_deployment_schedules(deployment.id, [created])
        elif own[0].schedule != cron:
            client.update_deployment_schedule(deployment.id, own[0].id, schedule=cron)


def _deploy_study(paper: Paper, path: str, environment: dict[str, str]) -> str:
    parameters = {"site": path, "paper": paper}
    name = _deploy(study, paper, CPU_POOL, environment, STUDIES, parameters=parameters)
    # The flow's own form cannot list them: they depend on the paper, and are slow to import.
    experiments = ", ".join(experiment.name for experiment in study_of(paper).experiments)
    form = study.parameters.model_dump_for_openapi()
    form["properties"]["only"]["description"] += f" Choose from {experiments}."
    with get_client(sync_client=True) as client:
        deployment_id = client.read_deployment_by_name(name).id
        client.update_deployment(deployment_id, DeploymentUpdate(parameter_openapi_schema=form))
    return name


def _deploy(
    flow: Flow[..., Any],
    name: str,
    pool: str,
    environment: dict[str, str],
    queue: str = "default",
    **options: Any,
) -> str:
    # A module path needs no checkout or image: the worker imports the installed package.
    deployment: Any = flow.to_deployment(
        name,
        work_pool_name=pool,
        work_queue_name=queue,
        entrypoint_type=EntrypointType.MODULE_PATH,
        job_variables={"env": environment},
        tags=[TAG],
        **options,
    )
    # Prefect would send an empty list, which deletes the schedules that the deployment has.
    deployment.model_fields_set.discard("schedules")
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
