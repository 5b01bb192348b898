"""Loads objects.yml into an AWX organization. It may be run again at any time, and it deletes no object."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.polling import poll
from ...module_utils._base.values import did_you_mean, quoted
from .client import Client
from .objects import Object, Objects

DATA = Path(__file__).with_name("objects.yml")
NAME = "gpufleet"
SYNC_TIMEOUT = 600.0
SYNC_POLL = 2.0
_SYNCING = ("new", "pending", "waiting", "running")
_NODES = "workflow_job_template_nodes"
_LINKS = ("success_nodes", "failure_nodes", "always_nodes")


class AwxConfig(NamedTuple):
    """What the data leaves open. All but the addresses are names of things that AWX already has."""

    inventory: str = ""
    organization: str = "Default"
    credentials: tuple[str, ...] = ()
    kubernetes_credential: str = ""
    scm_url: str = ""
    scm_branch: str = ""
    scm_credential: str = ""
    image: str = ""


def read_data() -> dict[str, Any]:
    return yaml.safe_load(DATA.read_text(encoding="utf-8"))


def load(objects: Objects, config: AwxConfig) -> None:
    data, client = read_data(), objects.client
    # All that the site named is looked up before the first write.
    if not config.inventory:
        raise Invalid("gpufleet_awx_inventory is not set. Allowed: the name of the AWX inventory with the group gpu.")
    organization = _existing(client, "organizations", config.organization, "organization")["id"]
    inventory = _existing(client, "inventories", config.inventory, "inventory", organization)["id"]
    named = {"credentials": config.credentials, "kubernetes_credential": (config.kubernetes_credential,)}
    credentials = {
        variable: [_existing(client, "credentials", name, variable, organization) for name in names if name]
        for variable, names in named.items()
    }
    project = _project(objects, config, organization)
    _wait_for_playbooks(objects, project, {template["fields"]["playbook"] for template in data["job_templates"]})

    templates: dict[str, Any] = {}
    for template in data["job_templates"]:
        # AWX ignores a job template's organization on writing, and takes the project's.
        owner = _template(objects, "job_templates", template, organization, project=project["id"], inventory=inventory)
        for variable in _credential_variables(template):
            for credential in credentials[variable]:
                objects.attach("job_templates", owner, "credentials", credential)
        templates[template["name"]] = owner["id"]
    for workflow in data["workflows"]:
        owner = _template(objects, "workflow_job_templates", workflow, organization)
        _nodes(objects, owner, workflow["nodes"], templates)
        templates[workflow["name"]] = owner["id"]
    for schedule in data["schedules"]:
        key = {"name": schedule["name"], "unified_job_template": templates[schedule["template"]]}
        objects.ensure("schedules", key, {}, schedule["initial"])


def _credential_variables(template: Object) -> list[str]:
    if template.get("acts_on_cluster"):
        return ["kubernetes_credential"]
    can_drain = any(question["variable"] == "gpufleet_drain_ok" for question in template["survey"])
    return ["credentials", "kubernetes_credential"] if can_drain else ["credentials"]


def _existing(client: Client, kind: str, name: str, variable: str, organization: int | None = None) -> Object:
    found = client.search(f"{kind}/", name=name)
    # A credential may belong to no organization.
    usable = [item for item in found if item.get("organization") == organization]
    usable = usable or [item for item in found if item.get("organization") is None]
    if len(usable) == 1:
        return usable[0]
    if usable:
        raise Invalid(f"gpufleet_awx_{variable}: AWX has {len(usable)} {kind} named {quoted(name)}. Rename one.")
    known = [item["name"] for item in client.search(f"{kind}/") if item.get("organization") in (organization, None)]
    raise Invalid(
        f"gpufleet_awx_{variable}: {quoted(name)} is not among the {kind} that this user sees"
        f"{' in the organization' if organization else ''}.{did_you_mean(name, known)} "
        f"There are: {', '.join(known[:20]) or 'none'}."
    )


def _project(objects: Objects, config: AwxConfig, organization: int) -> Object:
    key = {"name": NAME, "organization": organization}
    fields: Object = {"scm_type": "git", "scm_url": config.scm_url} if config.scm_url else {}
    if not fields and not objects.client.search("projects/", **key):
        raise Invalid(
            f"gpufleet_awx_scm_url is not set, and AWX has no project {NAME} yet. "
            "Allowed: the Git address from which AWX can clone this collection."
        )
    if config.scm_branch:
        fields["scm_branch"] = config.scm_branch
    if config.scm_credential:
        found = _existing(objects.client, "credentials", config.scm_credential, "scm_credential", organization)
        fields["credential"] = found["id"]
    if config.image:
        fields["default_environment"] = objects.ensure("execution_environments", key, {"image": config.image})["id"]
    return objects.ensure("projects", key, fields)


def _wait_for_playbooks(objects: Objects, project: Object, playbooks: set[str]) -> None:
    """AWX accepts a template only for a playbook that it has seen in a sync."""
    if objects.check:
        return
    path = f"projects/{project['id']}/"
    for again in (False, True):
        if again:
            objects.write("POST", path + "update/", {}, f"synced project {NAME!r}")
        status = _settled(objects.client, path)
        missing = playbooks - set(objects.client.call("GET", path + "playbooks/"))
        if not missing and status not in ("failed", "error", "canceled"):
            return
    if status != "successful":
        raise GpuFleetError(
            f"The sync of the project {NAME} ended as {status}. Read its output in AWX, and check "
            "gpufleet_awx_scm_url, gpufleet_awx_scm_branch and gpufleet_awx_scm_credential."
        )
    raise GpuFleetError(
        f"The project {NAME} has no {', '.join(sorted(missing))}. gpufleet_awx_scm_url and gpufleet_awx_scm_branch "
        "must lead to this collection, at this version."
    )


def _settled(client: Client, path: str) -> str:
    status = poll(lambda: client.call("GET", path)["status"], lambda now: now not in _SYNCING, SYNC_TIMEOUT, SYNC_POLL)
    if status in _SYNCING:
        raise GpuFleetError(f"The sync of the project {NAME} is still {status} after {SYNC_TIMEOUT:g} s.")
    return status


def _template(objects: Objects, kind: str, spec: Object, organization: int, **links: Any) -> Object:
    key = {"name": spec["name"], "organization": organization}
    # Unless a template asks for the limit, AWX drops one that a launch gives, and runs on all hosts.
    fields = {**spec["fields"], **links, "survey_enabled": True, "ask_limit_on_launch": True}
    owner = objects.ensure(kind, key, fields, spec.get("initial"))
    objects.survey(kind, owner, spec["survey"])
    return owner


def _nodes(objects: Objects, workflow: Object, specs: dict[str, Object], templates: dict[str, Any]) -> None:
    # Nodes get their templates last. A load that is cut short must not leave "apply" with no approval before it.
    nodes = {
        name: objects.ensure(_NODES, {"identifier": name, "workflow_job_template": workflow["id"]}, {})
        for name in specs
    }
    for name, spec in specs.items():
        for relation in _LINKS:
            for child in spec.get(relation, ()):
                # AWX allows one link between two steps, and an earlier release may have made another.
                for other in _LINKS:
                    if other != relation:
                        objects.detach(_NODES, nodes[name], other, nodes[child])
                objects.attach(_NODES, nodes[name], relation, nodes[child])
    for name, spec in specs.items():
        node = nodes[name]
        if "template" in spec:
            objects.update(
                _NODES, node, {"unified_job_template": templates[spec["template"]], **spec.get("fields", {})}
            )
        elif not node.get("unified_job_template"):
            path = f"{_NODES}/{node['id']}/create_approval_template/"
            objects.write("POST", path, spec["approval"], f"created approval {spec['approval']['name']!r}")
