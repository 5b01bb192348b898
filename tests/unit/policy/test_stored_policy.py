"""The policy on the node: storing it, and the gpufleet command that applies it."""

import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.mig.boards import known_profiles
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy import persistenced, stored
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.documents import load_apply_errors, load_policy
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.parse import parse_policy
from gpusim.boards import BOARDS
from support.engine import apply, refusal, roll_out

POLICY = {"persistence_mode": True, "power_limit": 300}


@pytest.fixture
def host(make_host):
    host = make_host("a100", "a100").activate()
    roll_out(POLICY)
    return host


def test_only_a_policy_that_applied_is_stored(host):
    refusal(roll_out, {"power_limit": 9000})
    host.fault("fail", gpu=1, times=1)
    refusal(roll_out, {"power_limit": 250})
    roll_out({"power_limit": 240}, check=True)
    roll_out({"power_limit": 230}, persist=False)
    assert json.loads((host.state_dir / "policy.json").read_text()) == {
        "version": 1,
        "policy": POLICY,
        "library_path": None,
    }


def test_no_policy_means_the_stored_one_and_an_empty_one_clears_it(host):
    host.reboot()
    roll_out(None, power_limit="250")
    assert (host.column("power_limit"), load_policy()) == ([250, 250], {**POLICY, "power_limit": "250"})
    assert roll_out({})["changed"]
    assert (host.column("power_limit"), load_policy()) == ([250, 250], None)


def test_an_image_gets_the_policy_without_a_driver(make_host):
    host = make_host().activate()
    host.fault("not_installed")
    assert "Did you mean ecc?" in str(refusal(roll_out, {"ec": True}, image=True))
    assert roll_out(POLICY, image=True)["changed"]
    assert (load_policy(), host.run_dir.exists()) == (POLICY, False)


def applied(policy, **options):
    return stored.apply_and_store(stored.ApplyOptions(policy, **options), NvmlOptions(), check=False)


@pytest.mark.parametrize(("extra", "reboot_ok"), [({"ecc": False}, True), ({"mig": True}, False)])
def test_nothing_of_a_disruptive_change_is_made_on_a_node_in_service(host, extra, reboot_ok):
    assert applied({**POLICY, "power_limit": 250, **extra}, reboot_ok=reboot_ok).disruptive
    assert load_policy() == POLICY
    assert host.column("power_limit") == [300, 300]


def test_without_consent_to_reboot_ecc_is_only_staged(host):
    done = applied({"ecc": False})
    assert done.report["reboot_required"]
    assert not done.reboot
    assert host.column("ecc_pending") == [False, False]


def test_a_reboot_that_did_not_help_is_not_repeated(host):
    assert applied({"ecc": False}, reboot_ok=True, emptied=True).reboot
    assert "A reboot left ecc on GPU 0, ecc on GPU 1 pending" in applied({"ecc": False}, rebooted=True).futile_reboot
    again = applied({"ecc": False}, reboot_ok=True)
    assert not again.reboot
    assert again.report["reboot_required"]
    host.reboot()
    roll_out({"ecc": False})
    assert applied({"ecc": True}, reboot_ok=True).reboot


def test_a_newer_releases_policy_stops_the_role_before_any_gpu_changes(host):
    path = host.state_dir / "policy.json"
    path.write_text('{"version": 2}')
    error = refusal(roll_out, {"power_limit": 250})
    assert "format version 2" in error.message
    assert error.unchanged
    assert host.column("power_limit") == [300, 300]
    assert path.read_text() == '{"version": 2}'


def test_a_plan_rewrites_clock_locks_only_where_nothing_else_differs(host):
    policy = {**POLICY, "locked_gpu_clocks": "1005,1200"}
    roll_out(policy)
    with host.edit() as node:
        node.gpus[0]["volatile"]["locked_gpu_clocks"] = None
    assert applied({**policy, "power_limit": 250}, plan_only=True).report["changed"]
    assert host.column("locked_gpu_clocks")[0] is None
    assert load_policy() == policy
    assert not applied(policy, plan_only=True).report["changed"]
    assert host.column("locked_gpu_clocks")[0] == [1005, 1200]


@pytest.mark.parametrize(
    ("layout", "said"), [({"3g.20gb": 2}, "has no profile 3g.20gb"), ({"4g.40gb": 2}, "does not fit on this board")]
)
def test_an_impossible_layout_is_refused_while_the_driver_hides_the_profiles(host, layout, said):
    assert said in refusal(applied, {"mig": layout}).message


@pytest.mark.parametrize("board", [board for board in BOARDS.values() if board.mig], ids=lambda board: board.name)
def test_the_known_profiles_are_those_that_the_board_reports(board):
    reported = {one.name: (one.most, tuple(one.starts), one.size) for one in board.mig if "+" not in one.name}
    assert {name: (one.most, one.starts, one.size) for name, one in known_profiles(board.name).items()} == reported


def test_exit_codes_follow_the_state(host):
    assert [host.gpufleet(*words).returncode for words in (["status"], ["apply", "--check"], ["--help"])] == [0, 0, 0]
    apply(gpus=1, power_limit=400)
    check, status = host.gpufleet("apply", "--check"), host.gpufleet("status", "--json")
    assert (check.returncode, check.stdout) == (1, "Would change power_limit on GPU 1: 400 -> 300\n")
    assert (status.returncode, json.loads(status.stdout)["changes"][0]["before"]) == (1, 400)
    assert host.gpufleet("apply").returncode == 0
    assert host.column("power_limit") == [300, 300]
    host.fault("mismatch")
    assert [host.gpufleet(word).returncode for word in ("status", "apply", "nonsense")] == [2, 2, 3]
    assert host.gpufleet("apply", "--wait", "soon").returncode == 3


def test_status_is_a_table(host):
    lines = host.gpufleet("status").stdout.splitlines()
    assert lines[0].split() == ["GPU", "NAME", "PERSISTENCE", "ECC", "WATTS", "COMPUTE", "MIG", "UUID"]
    assert lines[2].split()[3:] == ["true", "true", "300", "default", "false", host.column("uuid")[1]]


def test_unattended_a_dead_gpu_and_a_deprecated_clock_cost_no_power_limit(make_host):
    host = make_host("a100", "a100", "a100").activate()
    roll_out({**POLICY, "application_clocks": "max"})
    with host.edit() as node:
        node.state["driver"] = "590"
    host.reboot()
    host.fault("lost", gpu=0)
    assert host.gpufleet("apply").returncode == 2
    assert host.column("power_limit") == [500, 300, 300]
    assert [(miss["index"], miss["setting"]) for miss in load_apply_errors()] == [
        (0, None),
        (1, "application_clocks"),
        (2, "application_clocks"),
    ]


def test_the_timer_leaves_disruptive_changes_alone(host):
    roll_out({**POLICY, "mig": {"7g.80gb": 1}})
    apply(mig=False, power_limit=400)
    assert host.gpufleet("apply", "--no-disruptive").returncode == 1
    assert (host.column("mig"), host.column("power_limit")) == ([False, False], [300, 300])


def test_apply_waits_for_a_late_driver_but_not_for_ever(host):
    host.reboot()
    host.fault("fail", call="nvmlInit", code=9, times=2)
    assert host.gpufleet("apply", "--wait", 60).returncode == 0
    host.fault("unloaded")
    assert "not loaded" in host.gpufleet("apply", "--wait", 1).stderr


@pytest.mark.parametrize(
    ("rewrite", "status", "said"),
    [
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"), 0, ""),
        (lambda text: text[:20], 2, "policy.json is damaged"),
        (lambda text: text.replace(b'"version": 1', b'"version": 2'), 2, "format version 2"),
        (lambda text: text + b" " * (5 << 20), 2, "larger than the limit"),
    ],
)
def test_a_stored_policy_that_was_edited(host, rewrite, status, said):
    path = host.state_dir / "policy.json"
    path.write_bytes(rewrite(path.read_bytes()))
    done = host.gpufleet("apply")
    assert (done.returncode, said in done.stderr) == (status, True)


@pytest.mark.parametrize(
    ("policy", "flag"),
    [
        ({"persistence_mode": True}, "--persistence-mode"),
        ({"persistence_mode": False}, "--no-persistence-mode"),
        ({"persistence_mode": True, "gpus": 0}, None),
        ({"persistence_mode": True, "overrides": [{"gpus": 0, "persistence_mode": False}]}, None),
        ({}, None),
    ],
)
def test_the_daemons_drop_in_keeps_the_sites_flags(tmp_path, policy, flag):
    site, package = tmp_path / "etc", tmp_path / "lib"
    assert persistenced.drop_in(parse_policy(policy), [site, package]) is None
    package.mkdir()
    (package / persistenced.UNIT).write_text("[Service]\nExecStart=/usr/bin/nvidia-persistenced --verbose\n")
    drop_ins = site / f"{persistenced.UNIT}.d"
    drop_ins.mkdir(parents=True)
    (drop_ins / persistenced.OURS).write_text("[Service]\nExecStart=/usr/bin/nvidia-persistenced --stale\n")
    (drop_ins / "override.conf").write_bytes(
        b"[Service]\r\nExecStart=\r\nExecStart=/usr/bin/nvidia-persistenced --no-persistence-mode\\\r\n--user x\r\n"
    )
    text = persistenced.drop_in(parse_policy(policy), [site, package])
    assert (text and text.splitlines()[-1]) == (flag and f"ExecStart=/usr/bin/nvidia-persistenced --user x {flag}")
