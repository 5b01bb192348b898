"""The steps of the role on a cluster of three nodes, each with a state of its own, that share one /etc/slurm."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError, Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._job_hooks.settings import SAVED_CLOCKS, clock_lock
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm import local_node
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup import cluster, node, scripts, spank
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup.host import Host
from support import CACHE, ROOT, require

CONF = "Prolog=/site/prolog\nEpilog=/site/epilog\nNodeName=n[1-2] Gres=gpu:2\nNodeName=cpu1\nGresTypes=gpu\n"
SOURCE = (ROOT / "roles/slurm_nvgpufreq/files/nvgpufreq.c").read_text()


class Site:
    def __init__(self, folder, slurm, monkeypatch):
        self.folder, self._slurm, self._monkeypatch = folder, slurm, monkeypatch
        self.conf = folder / "etc" / "slurm.conf"
        self.conf.parent.mkdir()
        self.conf.write_text(CONF)
        self.edit = True
        # Here each host has a library folder of its own, which the shared scripts must not name.
        monkeypatch.setattr(scripts, "dispatcher", lambda hook_type: f"#!/bin/sh\n# {hook_type}\n")

    def host(self, name, check=False):
        self._monkeypatch.setenv("GPUFLEET_STATE_DIR", str(self.folder / name / "state"))
        self._monkeypatch.setattr(scripts, "HOOK_FOLDER", self.folder / name / "lib/gpufleet")
        return Host(str(self.conf), str(self.conf.parent), str(self._slurm.folder), self.edit, check)

    def run(self, feature, options=None, *, whole=False, assumed="", check=False, **enabled):
        """The controller's result, with the files that changed on any host. It stops short of the daemons."""
        results = []
        for name, on in enabled.items():
            host = self.host(name, check)
            node.prepare(host, ["", name], feature, on, any(enabled.values()), options or {})
            results.append(host.result)
        host = self.host("controller", check)
        cluster.decide(host, feature, [result["report"] for result in results], assumed, whole)
        if not check:
            host.tidy(host.result["cluster"])
        return {**host.result, "changed": [path for result in [*results, host.result] for path in result["files"]]}

    @property
    def files(self):
        paths = (path for path in self.folder.rglob("*") if path.is_file() and path.parent.name not in ("slurm", "bin"))
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths if path.name[-1] != "~"}


@pytest.fixture
def site(tmp_path, slurm, monkeypatch):
    return Site(tmp_path, slurm, monkeypatch)


def test_slurm_conf_waits_until_every_node_has_the_scripts(site):
    result = site.run("nvgpufreq", n1=True)
    assert (result["missing"], site.conf.read_text()) == ("cpu1,n2", CONF)
    assert "gpufleet.nvidia.slurm_hooks" in result["warnings"][0]
    with pytest.raises(GpuFleetError, match=r"lack their scripts.*'cpu1'"):
        site.run("nvgpufreq", n1=True, n2=False, whole=True)
    assert site.conf.read_text() == CONF

    site.run("scripts", cpu1=True)
    hook_config = site.run("nvgpufreq", n1=True, whole=True)["cluster"]["hook_config"]
    assert (hook_config["points"], hook_config["tagged"]) == (["prolog", "epilog"], "n1")
    assert not site.run("nvgpufreq", n1=True, n2=False, whole=True)["changed"]


def test_nodes_whose_scripts_were_removed_no_longer_count(site):
    site.run("health", n1=True, n2=True, assumed="cpu1")
    site.run("health", n1=False, n2=False)
    assert site.run("health", n1=True, assumed="cpu1")["missing"] == "n2"


def test_a_login_host_is_no_node_and_no_error(site):
    site.run("scripts", login=True, cpu1=True)
    assert site.run("health", n1=True)["missing"] == "n2"


def test_a_wrapper_of_what_the_site_has_since_replaced_does_not_count(site):
    site.run("scripts", cpu1=True)
    site.conf.write_text(CONF.replace("/site/prolog", "/site/other"))
    assert site.run("health", n1=True, n2=True)["missing"] == "cpu1"


@pytest.mark.parametrize("assumed", ["cpu[1-9]", "all"])
def test_the_site_can_vouch_for_nodes(site, assumed):
    assert (
        site.run("health", n1=True, n2=True, assumed=assumed, whole=True)["cluster"]["hook_config"]["interval"] == 300
    )


def test_a_directory_of_prologs_needs_nothing_on_other_nodes(site):
    for name in ("pro.d", "epi.d"):
        (site.folder / name).mkdir()
    text = CONF.replace("/site/prolog", f"{site.folder}/pro.d/*").replace("/site/epilog", f"{site.folder}/epi.d/*.sh")
    site.conf.write_text(text)
    assert site.run("nvgpufreq", n1=True, whole=True)["cluster"]["hook_config"]["tagged"] == "n1"
    assert "gpufleet" not in site.conf.read_text().replace(str(site.folder), "")
    assert {"pro.d/00-gpufleet-prolog", "epi.d/zz-gpufleet-epilog.sh"} < set(site.files)
    site.run("nvgpufreq", n1=False)
    assert not [name for name in site.files if ".d/" in name]


def test_a_run_on_one_node_keeps_what_the_others_and_the_other_role_use(site):
    site.run("nvgpufreq", n1=True, n2=True, assumed="cpu1")
    site.run("health", {"hooks": ["epilog"]}, n2=True)
    assert site.run("nvgpufreq", n1=False)["cluster"]["hook_config"]["tagged"] == "n2"
    assert site.run("nvgpufreq", n2=False)["cluster"]["hook_config"] == {
        "points": ["epilog"],
        "tagged": "",
        "interval": 0,
    }
    site.run("health", n2=False)
    assert [line for line in site.conf.read_text().splitlines() if "Node" not in line] == [
        line for line in CONF.splitlines() if "Node" not in line
    ]
    assert not [name for name in site.files if "prolog" in name or name.startswith(("n1", "n2"))]


@pytest.mark.parametrize(
    ("controller", "slurmd", "wrapped"),
    [("23.11.1", "23.11.1", True), ("24.11.5", "23.02.7", True), ("24.05.0", "24.05.0", False)],
)
def test_one_old_daemon_rules_out_a_second_prolog_line(site, slurm, controller, slurmd, wrapped):
    slurm.version(controller)
    slurm.node(version=slurmd)
    site.run("health", n1=True, assumed="ALL")
    assert ("\nProlog=/site/prolog\n" not in "\n" + site.conf.read_text()) == wrapped


def test_check_mode_writes_nothing(site):
    before = site.files
    result = site.run("nvgpufreq", n1=True, n2=True, assumed="cpu1", check=True)
    assert (bool(result["changed"]), site.files) == (True, before)
    assert "nvgpufreq:1" in result["diff"][0]["after"]


def test_a_reload_that_never_happened_is_still_due(site, slurm):
    site.run("nvgpufreq", n1=True, assumed="ALL")
    decided = site.run("nvgpufreq", n1=True)["cluster"]
    assert decided["reload"] and decided["gres"]
    cluster.reload(site.host("controller"), decided, primary=True)
    assert "scontrol reconfigure" in slurm.calls
    assert not site.run("nvgpufreq", n1=True)["cluster"]["reload"]


@pytest.mark.parametrize(
    ("reason", "resumed"), [("gres/nvgpufreq count reported lower than configured (0 < 1)", True), ("new fans", False)]
)
def test_only_a_drain_that_the_new_gres_caused_is_lifted(site, slurm, reason, resumed):
    decided = site.run("nvgpufreq", n1=True, assumed="ALL")["cluster"]
    slurm.node("IDLE+DRAIN", reason, "gpu:2,nvgpufreq:1")
    node.finish(site.host("n1"), decided, "n1")
    assert ("scontrol update NodeName=n1 State=RESUME" in slurm.calls) == resumed


def test_a_node_that_does_not_register_with_the_gres_is_an_error(site, monkeypatch):
    monkeypatch.setattr(node, "SECONDS", 0)
    decided = site.run("nvgpufreq", n1=True, assumed="ALL")["cluster"]
    with pytest.raises(GpuFleetError, match="n1 did not register as planned"):
        node.finish(site.host("n1"), decided, "n1")


def test_a_site_that_templates_slurm_conf_is_told_the_edits(site):
    site.edit = False
    result = site.run("nvgpufreq", n1=True, n2=True, assumed="cpu1")
    assert (site.conf.read_text(), result["cluster"]["reload"]) == (CONF, False)
    assert {f"+Prolog={site.conf.parent}/gpufleet-prolog", "+GresTypes=gpu,nvgpufreq"} < set(result["edits"])
    assert "etc/gpufleet-prolog" in site.files


def test_a_configless_node_whose_slurmd_is_stopped_uses_its_cached_files(site, tmp_path, monkeypatch):
    """The link under /run has gone with slurmd."""
    monkeypatch.setattr(local_node, "CACHES", [tmp_path / "run/slurm/conf", site.conf.parent])
    host = Host(str(tmp_path / "none/slurm.conf"), str(tmp_path / "none"), None, edit=True, check=False)
    node.prepare(host, ["", "n1"], "job_stats", True, True, {})
    assert (host.configless, host.result["report"]["name"], site.conf.read_text()) == (True, "n1", CONF)
    assert (tmp_path / "none/gpufleet-prolog").exists()


@pytest.mark.parametrize("record", [SAVED_CLOCKS, clock_lock("7")])
def test_removal_waits_for_the_job_that_has_the_clocks(site, record):
    site.run("nvgpufreq", n1=True, assumed="ALL")
    record.save({"job": "7", "clocks": [], "gpus": {}})
    before = site.files
    with pytest.raises(GpuFleetError, match="job 7 has this node's clocks"):
        site.run("nvgpufreq", n1=False)
    assert not site.run("nvgpufreq", n1=True)["changed"]
    assert site.files == before


@pytest.mark.parametrize(
    ("feature", "options", "name", "message"),
    [
        ("nvgpufreq", {"method": "plugin"}, "n1", "slurm_nvgpufreq_method is 'plugin'. Allowed: prolog, spank"),
        ("health", {"timeout": 90}, "n1", "slurm_health_timeout is 90. .* 1 to 50"),
        ("health", {"interval": "often"}, "n1", "slurm_health_interval is 'often'"),
        ("health", {"drain_on": "pass"}, "n1", "Allowed: fail, warn"),
        ("health", {"hooks": ["spank"]}, "n1", "Allowed: prolog, epilog, periodic"),
        ("health", {"hooks": []}, "n1", "slurm_health_hooks is empty"),
        ("health", {}, "n3", "defines the node 'n3'.*slurm_hooks_node_name"),
    ],
)
def test_bad_input_changes_nothing(site, feature, options, name, message):
    before = site.files
    with pytest.raises(Invalid, match=message):
        site.run(feature, options, **{name: True})
    assert site.files == before


def test_a_damaged_roster_is_named(site):
    (site.conf.parent / "gpufleet-hooks.json").write_text('{"version": 1, "uses": []}')
    with pytest.raises(GpuFleetError, match=r"gpufleet-hooks\.json is damaged"):
        site.run("health", n1=True)


def test_the_plugin_is_built_once_and_only_against_the_running_release(tmp_path, slurm):
    headers = CACHE / "hosts/images/trixie/usr/include/slurm"
    require(headers.exists(), "the headers of Slurm 24.11 (make images)")
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "slurm").symlink_to(headers)
    assert len(scripts.sync(spank.files(SOURCE, (24, 11), str(tmp_path)), check=False)) == 2
    assert scripts.sync(spank.files(SOURCE, (24, 11), "/nowhere"), check=False) == []
    with pytest.raises(GpuFleetError, match=r"(?s)libslurm-dev.*another Slurm release"):
        spank.files(SOURCE, (25, 5), str(tmp_path))
