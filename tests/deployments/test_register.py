import threading
from contextvars import copy_context

import pytest
from prefect import flow
from receivers import write_site
from servers import Api, eventually
from sites import replace_in

from slopecast.deployments.register import register
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.training_pool import train_on_pool


@pytest.fixture(scope="module")
def site(tmp_path_factory, prefect_server):
    site = write_site(tmp_path_factory.mktemp("registered"), "registered")
    register([site], 300)
    return site


@pytest.fixture
def api(site, prefect_server):
    return Api(prefect_server)


def deployment(api, name):
    return api.http.get(f"/deployments/name/{name}").raise_for_status().json()


def test_deploying_again_keeps_the_schedules_that_users_added(site, api):
    for name in "refresh/registered", "study/tsd-tet":
        added = [{"schedule": {"cron": "0 3 1 1 *"}, "active": False}]
        api.post(f"/deployments/{deployment(api, name)['id']}/schedules", added)
    replace_in(site, "[schedule]", '[schedule]\ncron = "0 7 2 * *"')
    register([site], 300)

    def crons(name):
        schedules = deployment(api, name)["schedules"]
        return sorted((item["schedule"]["cron"], item["active"]) for item in schedules)

    assert crons("refresh/registered") == [("0 3 1 1 *", False), ("0 7 2 * *", True)]
    assert crons("study/tsd-tet") == [("0 3 1 1 *", False)]


def test_a_studys_form_lists_its_own_experiments(api):
    moe, tet = (deployment(api, f"study/{paper}") for paper in ("attention-moe", "tsd-tet"))
    only = [item["parameter_openapi_schema"]["properties"]["only"] for item in (moe, tet)]
    assert ["ablation" in field["description"] for field in only] == [True, False]
    assert (moe["parameters"]["paper"], moe["work_queue_name"]) == ("attention-moe", "studies")


def test_a_child_that_is_stuck_in_pending_times_out(api, tmp_path):
    wanted = {"flow_runs": {"state": {"type": {"any_": ["SCHEDULED"]}}}}
    wanted["flows"] = {"name": {"any_": ["train"]}}
    waiting = flow(lambda: train_on_pool(Store(str(tmp_path)), "batch", 2), name="parent")
    parent = threading.Thread(target=copy_context().run, args=[waiting], daemon=True)
    parent.start()
    (child,) = eventually(lambda: api.post("/flow_runs/filter", wanted))
    api.post(f"/flow_runs/{child['id']}/set_state", {"state": {"type": "PENDING"}, "force": True})
    parent.join(60)
    assert not parent.is_alive()
    assert api.run(child["id"])["state_name"] == "Cancelled"
