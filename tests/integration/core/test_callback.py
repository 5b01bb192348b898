"""The callback gpufleet.nvidia.summary, under a playbook of the user's own."""

import pytest

from support.ansible import NEWEST, OLDEST, run_playbook


@pytest.mark.parametrize("stack", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_it_prints_messages_differences_warnings_and_each_error_once(make_host, tmp_path, stack):
    host = make_host("t4", python=stack.node_python)
    on_one = {"run_once": True}
    tasks = [
        {"gpufleet.nvidia.power_limit": {"limit": 60}, **on_one},
        {"fail": {"msg": "Ignored."}, "ignore_errors": True},
        {"debug": {"msg": ["One line.", "Another."]}, **on_one},
        {"name": "Check the rack", "fail": {"msg": "It is too hot."}, "when": "inventory_hostname != 'gpu03'"},
    ]
    run = run_playbook(
        tmp_path,
        [{"hosts": "gpu", "gather_facts": False, "tasks": tasks}],
        "--diff",
        inventory={"gpu": {"hosts": {"gpu[01:03]": None}, "vars": host.vars}},
        env={"ANSIBLE_STDOUT_CALLBACK": "gpufleet.nvidia.summary"},
        stack=stack,
        ok=False,
    )
    assert run.output.count("Persistence mode is off") == 1
    assert [line[0] for line in run.output.splitlines() if "power_limit" in line and line[0] in "+-"] == ["-", "+"]
    assert run.output.splitlines()[-5:] == [
        "One line.",
        "Another.",
        'The task "Check the rack" failed: gpu[01-02]',
        "    It is too hot.",
        "The run failed for gpu[01-02].",
    ]
    assert "Ignored" not in run.output
