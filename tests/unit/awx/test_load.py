"""The loader and its data, against the stand-in for AWX."""

import copy
import json
import os
import shutil
import socket
import ssl
import subprocess

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._awx import load as loader
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._awx.client import Client
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._awx.objects import Objects
from support import ROOT, require
from support.awx import LOGIN, NODES, TOKEN, Awx

URL = "https://git.example.org/gpufleet.git"
CONFIG = loader.AwxConfig(
    "Datacentre", credentials=("GPU hosts",), kubernetes_credential="Cluster", scm_url=URL, image="ee:1"
)


@pytest.fixture
def awx(monkeypatch):
    monkeypatch.setattr(loader, "SYNC_POLL", 0)
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # Ansible reads the system's CAs anew for each request.
    with Awx() as server:
        yield server


def load(awx, check=False, env=None, **site):
    objects = Objects(Client({**awx.env, **(env or {})}), check)
    loader.load(objects, CONFIG._replace(**site))
    return objects.changes


def steps(awx, name):
    """A workflow that is one chain, as (template, job type, edge to the next step)."""
    (node,), found = awx.roots(awx.named(name)), []
    while True:
        edges = [(edge, child) for edge in ("success_nodes", "always_nodes") for child in node[edge]]
        found.append((awx.objects[node["unified_job_template"]]["name"], node["job_type"], *(e for e, _ in edges)))
        if not edges:
            return found
        node = awx.objects[edges[0][1]]


def test_everything_is_loaded_and_a_second_run_writes_nothing(awx):
    load(awx)
    assert steps(awx, "gpufleet rollout") == [
        ("gpufleet configure", "check", "success_nodes"),
        ("Apply the GPU policy?", None, "success_nodes"),
        ("gpufleet configure", None, "success_nodes"),
        ("gpufleet audit", None),
    ]
    schedule = awx.named("gpufleet nightly audit")
    assert schedule["unified_job_template"] == awx.named("gpufleet sliced audit")["id"]
    assert "FREQ=DAILY" in schedule["rrule"]
    assert awx.named("gpufleet power cap")["playbook"] == "playbooks/power_cap.yml"
    assert awx.objects[awx.all("projects")[0]["default_environment"]]["image"] == "ee:1"
    assert all(template["survey_enabled"] for template in awx.all("job_templates"))
    awx.writes.clear()
    assert (load(awx), load(awx, scm_url="", image=""), awx.writes) == ([], [], [])


def test_repairs_are_scheduled_only_once_the_site_turns_that_on(awx):
    load(awx)
    schedule = awx.named("gpufleet hourly repair")
    assert (schedule["unified_job_template"], schedule["enabled"]) == (awx.named("gpufleet repair")["id"], False)
    schedule.update(enabled=True)
    assert load(awx) == []


def test_every_public_playbook_that_acts_on_hosts_has_a_template():
    templates = {one["fields"]["playbook"] for one in loader.read_data()["job_templates"]}
    public = {f"playbooks/{path.name}" for path in (ROOT / "playbooks").glob("*.yml")}
    assert public - templates == {"playbooks/awx.yml", "playbooks/demo.yml"}


def test_every_template_honours_a_limit(awx):
    load(awx)
    assert all(one["ask_limit_on_launch"] for one in awx.all("job_templates") + awx.all("workflow_job_templates"))


def test_templates_that_can_drain_get_the_kubernetes_credential(awx):
    load(awx)

    def kinds(name):
        return [awx.objects[number]["kind"] for number in awx.named(f"gpufleet {name}")["credentials"]]

    for name in ("configure", "site", "maintain", "remove", "repair"):
        assert kinds(name) == ["ssh", "kubernetes"]
    assert kinds("power cap") == kinds("audit") == ["ssh"]
    assert kinds("gpu operator") == ["kubernetes"]


def test_a_rollout_of_the_first_release_loses_the_link_that_hid_a_failed_apply(awx):
    load(awx)
    (node,) = awx.all(NODES, identifier="apply")
    node.update(always_nodes=node["success_nodes"], success_nodes=[])
    assert load(awx, check=True) == load(awx) != []
    assert steps(awx, "gpufleet rollout")[2:] == [
        ("gpufleet configure", None, "success_nodes"),
        ("gpufleet audit", None),
    ]


def test_only_the_audit_can_be_sliced_even_after_an_edit(awx):
    load(awx)
    awx.named("gpufleet configure").update(job_slice_count=8, ask_job_slice_count_on_launch=True)
    load(awx)
    sliceable = [t for t in awx.all("job_templates") if t["job_slice_count"] > 1 or t["ask_job_slice_count_on_launch"]]
    assert [template["name"] for template in sliceable] == ["gpufleet audit slices"]


def test_unanswered_question_cannot_outrank_the_inventory():
    data = loader.read_data()
    of_roles = {name for path in ROOT.glob("roles/*/defaults/main.yml") for name in yaml.safe_load(path.read_text())}
    patterns = ("playbooks/*.yml", "playbooks/internal/**/*.yml", "roles/*/tasks/*.yml", "plugins/**/*.py")
    read = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    assert of_roles
    for question in (question for owner in data["job_templates"] + data["workflows"] for question in owner["survey"]):
        choice = question["type"] == "multiplechoice"
        assert question.get("default") == ("" if choice else None)
        assert choice if question["variable"] in of_roles else question["variable"] in read


def test_what_the_site_added_or_tuned_stays(awx):
    load(awx)
    template, schedule = awx.named("gpufleet audit slices"), awx.named("gpufleet nightly audit")
    template.update(job_slice_count=10, forks=7, extra_vars="---\nsite: 1\n")
    template["survey"]["spec"] = [{"variable": "ticket", "question_name": "Ticket", "type": "text", "required": True}]
    schedule.update(enabled=False)
    assert load(awx) == [
        "updated job template 'gpufleet audit slices': extra_vars",
        "set the survey of job template 'gpufleet audit slices'",
    ]
    template = awx.named("gpufleet audit slices")
    assert (template["job_slice_count"], template["forks"], awx.all("schedules")[0]["enabled"]) == (10, 7, False)
    assert json.loads(template["extra_vars"]) == {"site": 1, "gpufleet_audit_slice": True}
    assert [question["variable"] for question in template["survey"]["spec"]] == ["gpufleet_hosts", "ticket"]


def test_check_mode_writes_nothing(awx):
    planned = load(awx, check=True)
    assert awx.writes == []
    assert planned == load(awx)


def test_load_cut_short_never_leaves_an_apply_without_approval_and_can_be_resumed(awx):
    for _ in range(100):
        # Write by write only from the workflows on, since each load reads all again.
        awx.allowed_writes = len(awx.writes) + (1 if awx.all("workflow_job_templates") else 6)
        try:
            load(awx)
            break
        except GpuFleetError as error:
            assert "status 503" in str(error)
        for workflow in awx.all("workflow_job_templates", name="gpufleet rollout"):
            assert all(node["job_type"] == "check" or not node["unified_job_template"] for node in awx.roots(workflow))
    assert (len(steps(awx, "gpufleet rollout")), len(awx.all(NODES))) == (4, 6)


def test_second_organization_gets_its_own_objects(awx):
    load(awx)
    before = copy.deepcopy(awx.objects)
    other = awx.create("organizations", {"name": "R&D é"})["id"]
    inventory = awx.create("inventories", {"name": "Datacentre", "organization": other})["id"]
    load(awx, organization="R&D é", credentials=(), image="")
    assert {template["inventory"] for template in awx.all("job_templates", organization=other)} == {inventory}
    assert {number: awx.objects[number] for number in before} == before


@pytest.mark.parametrize(
    ("site", "said"),
    [
        ({"inventory": ""}, "gpufleet_awx_inventory is not set"),
        ({"inventory": "Datacenter"}, r"gpufleet_awx_inventory: 'Datacenter' .* Did you mean Datacentre\?"),
        ({"organization": "Nobody"}, "There are: Default"),
        ({"credentials": ("GPU hosts", "root")}, "gpufleet_awx_credentials: 'root'"),
        ({"kubernetes_credential": "k8s"}, "gpufleet_awx_kubernetes_credential: 'k8s'"),
        ({"scm_credential": "git"}, "gpufleet_awx_scm_credential: 'git'"),
        ({"scm_url": ""}, "gpufleet_awx_scm_url is not set"),
    ],
)
def test_bad_names_are_refused_before_any_write(awx, site, said):
    with pytest.raises(GpuFleetError, match=said):
        load(awx, **site)
    assert awx.writes == []


def test_failed_sync_is_reported_and_a_corrected_address_works(awx):
    with pytest.raises(GpuFleetError, match="ended as failed"):
        load(awx, scm_url="https://git.example.org/typo.git")
    assert "updated project 'gpufleet': scm_url" in load(awx)


def test_project_that_lacks_a_playbook_is_synced_again(awx):
    awx.repositories[URL].remove("playbooks/audit.yml")
    with pytest.raises(GpuFleetError, match=r"has no playbooks/audit\.yml"):
        load(awx)
    awx.repositories[URL] = [*awx.repositories[URL], "playbooks/audit.yml"]
    assert load(awx)[0] == "synced project 'gpufleet'"


def test_sync_that_does_not_end_is_given_up(awx, monkeypatch):
    monkeypatch.setattr(loader, "SYNC_TIMEOUT", 0)
    with pytest.raises(GpuFleetError, match="is still running"):
        load(awx)


def test_password_and_the_path_of_automation_platform(awx):
    login = {"CONTROLLER_OAUTH_TOKEN": "", "CONTROLLER_USERNAME": LOGIN[0], "CONTROLLER_PASSWORD": LOGIN[1]}
    load(awx, env={**login, "CONTROLLER_HOST": awx.env["CONTROLLER_HOST"] + "/api/controller/v2"})
    assert {path[:19] for _, path in awx.writes} == {"/api/controller/v2/"}


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"CONTROLLER_HOST": ""}, "CONTROLLER_HOST is not set"),
        ({"CONTROLLER_HOST": "ftp://127.0.0.1"}, "not a usable address"),
        ({"CONTROLLER_HOST": "127.0.0.1:port"}, "not a usable address"),
        ({"CONTROLLER_HOST": f"https://admin:{TOKEN}@127.0.0.1"}, "no user or password"),
        ({"CONTROLLER_OAUTH_TOKEN": ""}, "Set CONTROLLER_OAUTH_TOKEN"),
        ({"CONTROLLER_OAUTH_TOKEN": f"{TOKEN}\nmore"}, "line break"),
        ({"CONTROLLER_OAUTH_TOKEN": f"{TOKEN}x"}, "status 401.*Check CONTROLLER_OAUTH_TOKEN"),
        ({"CONTROLLER_VERIFY_SSL": "maybe"}, "Allowed: true or false"),
    ],
)
def test_bad_environment_is_explained_without_the_secret(awx, env, said):
    with pytest.raises(GpuFleetError, match=said) as raised:
        load(awx, env=env)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("canned", "said"),
    [
        ((200, {}, "<html>"), "not AWX's API"),
        ((200, {}, "{}"), "not AWX's API"),
        ((302, {"Location": "/login"}, ""), "redirects to /login"),
    ],
)
def test_server_that_is_not_awx(awx, canned, said):
    awx.canned = canned
    with pytest.raises(GpuFleetError, match=said):
        load(awx)


def test_certificate_is_checked(tmp_path, monkeypatch):
    require(shutil.which("openssl"), "openssl")
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=awx -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Awx(tls) as awx:
        with pytest.raises(GpuFleetError, match="SSL_CERT_FILE"):
            Client(awx.env).search("organizations/")
        assert Client({**awx.env, "CONTROLLER_VERIFY_SSL": "false"}).search("organizations/")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert Client(awx.env).search("organizations/")


def test_server_that_is_down(awx):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(GpuFleetError, match=r"Cannot reach AWX at https://127\.0\.0\.1"):
            load(awx, env={"CONTROLLER_HOST": f"127.0.0.1:{held.getsockname()[1]}"})


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("type: integer", "type: boolean", "allowed question types"),
        ("variable: gpufleet_batch", "variable: gpufleet_hosts", "duplicated"),
        ("ask_job_type_on_launch: true", "ask_job_type_on_launch: false", "not configured to prompt"),
        (";INTERVAL=1", "", "INTERVAL required"),
        ('{gpufleet_strict: "true"}', "{gpufleet_strict: true}", "does not suit"),
        ("success_nodes: [audit]", "success_nodes: [check]", "Cycle detected"),
    ],
)
def test_stand_in_refuses_data_that_breaks_a_rule_of_awx(awx, monkeypatch, right, wrong, said):
    data = yaml.safe_load(loader.DATA.read_text().replace(right, wrong))
    monkeypatch.setattr(loader, "read_data", lambda: data)
    with pytest.raises(GpuFleetError, match=said):
        load(awx)
