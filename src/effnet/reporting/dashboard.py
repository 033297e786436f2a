"""`effnet dashboard`: saves the workspaces in a W&B project, once each."""

import hashlib
import os
from typing import Any

import wandb
from wandb_workspaces.workspaces import Workspace
from wandb_workspaces.workspaces.internal import execute_graphql

from effnet.errors import EffnetError, InputError
from effnet.reporting.wandb_setup import project_name, quieten_wandb
from effnet.reporting.workspaces import workspaces

SECONDS_TO_ANSWER = 20
# wandb-workspaces can only load a view whole, which fails for one that holds a panel that it does not know.
_FIND_VIEW = """
query FindView($entity: String, $project: String, $view: String) {
    project(name: $project, entityName: $entity) {
        allViews(viewType: "project-view", viewName: $view) { edges { node { id } } }
    }
}
"""


def create_workspaces(entity: str | None, project: str | None, *, replace: bool) -> list[dict[str, str]]:
    """One that exists may have been edited, so it is kept unless `replace`."""
    quieten_wandb()
    if (mode := os.environ.get("WANDB_MODE")) in ("offline", "dryrun", "disabled"):
        raise InputError(f"WANDB_MODE is {mode}, and workspaces are saved online. Unset it.")
    try:
        project = project_name(project)
        wandb.Settings(project=project)  # Refuses a name that runs could not log to.
        if not wandb.login(prompt=False, verify=False):
            raise InputError("W&B has no key here. Run `wandb login`, or set WANDB_API_KEY.")
        api = wandb.Api(timeout=SECONDS_TO_ANSWER)
        if not (entity := entity or api.settings["entity"] or api.default_entity):
            raise InputError("This key has no default team. Name one with --entity.")
        return [_save(api, workspace, replace) for workspace in workspaces(entity, project)]
    except EffnetError:
        raise
    except wandb.errors.UsageError as error:
        raise InputError(f"W&B: {error}") from None
    except Exception as error:  # Its client raises many kinds, by transport and version.
        raise EffnetError(
            f"W&B did not save the workspaces: {str(error).rstrip('.')}. Check the network, the key and --entity, "
            "and run the command again."
        ) from error


def _save(api: Any, workspace: Workspace, replace: bool) -> dict[str, str]:
    # W&B finds a view by this name, and would otherwise draw a new one each time.
    workspace._internal_name = f"nw-{hashlib.sha256(f'effnet {workspace.name}'.encode()).hexdigest()[:11]}-v"
    names = {"entity": workspace.entity, "project": workspace.project, "view": workspace._internal_name}
    if (project := execute_graphql(api, _FIND_VIEW, names)["project"]) is None:
        api.create_project(workspace.project, workspace.entity)
    views = project["allViews"]["edges"] if project else []
    if replace or not views:
        workspace._internal_id = views[0]["node"]["id"] if views else ""
        workspace.save()
    state = "created" if not views else "replaced" if replace else "kept"
    return {"name": workspace.name, "state": state, "url": workspace.url}
