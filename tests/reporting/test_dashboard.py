import json
import os

from wandb_workspaces.workspaces.internal import WorkspaceViewspec

from tests.inference.helpers import run

NAMES = ["ImageNet training", "Transfer", "Scaling", "Search", "Throughput"]


def dashboard(*options):
    done = run("dashboard", "--json", *options)
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_five_workspaces_are_made_once_and_edits_stay_unless_they_are_to_be_replaced(service):
    first = dashboard("--project", "new")
    assert [(each["name"], each["state"]) for each in first] == [(name, "created") for name in NAMES]
    assert [(view["entityName"], view["displayName"]) for view in service.views] == [("team", name) for name in NAMES]
    assert len({each["url"] for each in first}) == 5 and all("/team/new?nw=" in each["url"] for each in first)

    service.views[0]["spec"] = "edited"
    assert dashboard("--project", "new") == [each | {"state": "kept"} for each in first]
    assert len(service.views) == 5 and service.views[0]["spec"] == "edited"

    assert dashboard("--project", "new", "--replace") == [each | {"state": "replaced"} for each in first]
    assert len(service.views) == 5
    assert all(
        WorkspaceViewspec.model_validate_json(v["spec"]).section.panel_bank_config.sections for v in service.views
    )


def test_without_a_key_it_says_how_to_get_one_and_sends_nothing(service):
    del os.environ["WANDB_API_KEY"]
    done = run("dashboard")
    assert done.code == 2 and "wandb login" in done.err and not service.received


def test_a_bad_project_name_and_a_refused_key_each_get_one_message(service):
    done = run("dashboard", "--project", "a/b")
    assert done.code == 2 and "a/b" in done.err
    service.refuses_key = True
    done = run("dashboard")
    assert done.code == 1 and "the key" in done.err and not service.views
