import itertools

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import reapply
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.settings import mig
from support.engine import apply, changed, refusal, roll_out

LAYOUT = {"3g.40gb": 1, "2g.20gb": 2}


def instances(host):
    return host.column("mig_instances")[0]


def profiles(host):
    return sorted(one["profile"] for one in instances(host) if len(one["uuids"]) == 1)


@pytest.fixture(params=["a100", "h100"])
def host(request, make_host):
    return make_host(request.param).activate()


def test_a_layout_is_made_once(host):
    assert apply(check=True, mig=LAYOUT)["changes"][0]["after"] == LAYOUT
    assert host.writes() == []
    result = apply(mig=LAYOUT)
    assert result["changes"][0]["disruptive"]
    assert not (result["reboot_required"])
    assert profiles(host) == ["2g.20gb", "2g.20gb", "3g.40gb"]
    assert not apply(mig={"2G.20GB": "2", "3g.40gb": 1, "1g.10gb": 0})["changed"]
    apply(mig=True)
    assert host.column("mig") == [True]
    assert instances(host) == []
    apply(mig=False)
    assert host.column("mig") == [False]


def test_every_layout_that_fits_can_follow_every_other(host):
    layouts = [{"3g.40gb": 1, "4g.40gb": 1}, {"3g.40gb": 1}, {"1g.10gb": 7}, {"1g.20gb": 3, "1g.10gb+me": 1}, LAYOUT]
    for layout in itertools.chain.from_iterable(itertools.combinations(layouts, 2)):
        apply(mig=layout)
        assert profiles(host) == sorted(name for name, count in layout.items() for _ in range(count))


def test_matching_instances_keep_their_uuids(host):
    apply(mig=LAYOUT)
    before = instances(host)
    host.job(0, instance=1)
    apply(mig={"3g.40gb": 1, "2g.20gb": 1, "1g.10gb": 2})
    assert [one for one in instances(host) if one in before] == before[1:]


@pytest.mark.parametrize("layout", [{"7g.80gb": 1}, False, True])
def test_a_busy_instance_is_never_destroyed(host, layout):
    apply(mig=LAYOUT)
    before, job = instances(host), host.job(0, instance=2)
    assert f"3g.40gb by sleep (pid {job.pid})" in str(refusal(apply, mig=layout))
    assert instances(host) == before


@pytest.mark.parametrize("layout", [{"4g.40gb": 2}, {"3g.20gb": 1}, {"3g.40gb": 2, "1g.10gb": 1}])
def test_an_impossible_layout_lists_the_profiles_and_leaves_all_as_it_was(host, layout):
    apply(persistence_mode=True, power_limit=300, accounting=True)
    before = host.snapshot()
    message = str(refusal(apply, mig=layout))
    assert "7g.80gb (at most 1)" in message
    assert message.endswith("Nothing was changed.")
    assert host.snapshot() == before


def test_a_held_ampere_stays_pending_and_gets_its_layout_at_boot(make_host):
    host = make_host("a100").activate()
    client = host.client()
    result = roll_out({"mig": LAYOUT})
    assert result["reboot_required"]
    assert "probably held by" in result["warnings"][0]
    assert host.column("mig") == [False]
    assert host.column("mig_pending") == [True]
    assert client.poll() is None
    again = roll_out({"mig": LAYOUT})
    assert not (again["changed"])
    assert again["reboot_required"]
    host.reboot()
    assert reapply(NvmlOptions())["errors"] == []
    assert len(profiles(host)) == 3


def test_an_ampere_that_is_held_for_a_moment_needs_no_reboot(make_host, monkeypatch):
    host = make_host("a100").activate()
    host.fault("held")
    monkeypatch.setattr(mig, "_IDLE_SECONDS", 50)
    host.start(
        "sh", "-c", 'until grep -qs SetMigMode "$GPUSIM_DIR/writes.jsonl"; do sleep 0.1; done; gpusim fault clear'
    )
    assert not apply(mig=True)["reboot_required"]
    assert host.column("mig") == [True]


def test_mode_and_layout_come_back_at_boot(host):
    roll_out({"mig": LAYOUT})
    host.reboot()
    assert instances(host) == []
    reapply(NvmlOptions())
    assert len(profiles(host)) == 3


def test_the_reset_does_not_cost_other_settings(host):
    apply(persistence_mode=True, power_limit=300, locked_gpu_clocks=1200, compute_mode="exclusive_process")
    assert changed(apply(mig=True)) == [(0, "compute_mode"), (0, "mig")]
    assert host.column("power_limit") == [300]
    assert host.column("locked_gpu_clocks") == [[1200, 1200]]


@pytest.mark.parametrize("setting", [{"compute_mode": "exclusive_process"}, {"accounting": True}])
def test_what_mig_rules_out_is_refused_first(host, setting):
    assert "MIG is on, and rules out" in str(refusal(apply, mig=LAYOUT, **setting))
    assert host.writes() == []


def test_a_prohibited_gpu_warns_that_its_mig_devices_stay_open(host):
    assert apply(persistence_mode=True, compute_mode="prohibited")["warnings"] == []
    (warning,) = apply(mig=LAYOUT, compute_mode="prohibited")["warnings"]
    assert "keeps no program off them" in warning


def test_a_skipped_value_that_mig_rules_out_gives_way(host):
    apply(persistence_mode=True, accounting=True)
    result = apply(mig=True, accounting=True, on_unsupported="skip")
    assert changed(result) == [(0, "accounting"), (0, "mig")]
    assert result["unsupported"][0]["setting"] == "accounting"
    assert host.column("mig") == [True]
    assert host.column("accounting") == [False]


def test_an_instance_without_its_compute_instance_is_repaired(host):
    apply(mig=LAYOUT)
    with host.edit() as node:
        node.gpus[0]["mig"]["instances"][0]["compute"] = []
    assert apply(mig=LAYOUT)["changed"]
    assert len(profiles(host)) == 3
