"""gpu_config_host_policy over gpu_config_policy."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.merge import merged_policy
from support.engine import apply, refusal

GROUP = {
    "persistence_mode": True,
    "accounting": True,
    "power_limit": 300,
    "overrides": [{"gpus": 1, "power_limit": 250}],
}


@pytest.mark.parametrize(
    ("own", "limits", "accounting"),
    [
        (None, [300, 250], [True, True]),
        ({"mig": ["3g.40gb", "3g.40gb"]}, [300, 250], [False, False]),
        ({"gpus": 0, "mig": True}, [300, 250], [False, True]),
        ({"power_limit": 200}, [200, 200], [True, True]),
        ({"power_limit": None}, [500, 500], [True, True]),
        ({"power_limit": 200, "overrides": [{"gpus": 0, "power_limit": 150}]}, [150, 200], [True, True]),
    ],
)
def test_a_host_adds_to_its_groups_policy(make_host, own, limits, accounting):
    host = make_host("a100", "a100").activate()
    apply(**merged_policy(GROUP, own))
    assert (host.column("power_limit"), host.column("accounting")) == (limits, accounting)
    assert host.column("persistence") == [True, True]


def test_a_hosts_policy_stands_alone_where_the_group_has_none():
    assert merged_policy(None, {"ecc": True}) == {"ecc": True}


@pytest.mark.parametrize(
    ("own", "cause"),
    [({"mgi": True}, "Did you mean mig?"), ("mig", "Allowed: a mapping"), ({"gpus": 0, "ecc": None}, "Move gpus")],
)
def test_a_mistake_names_the_variable(own, cause):
    message = str(refusal(merged_policy, GROUP, own))
    assert message.startswith("gpu_config_host_policy")
    assert cause in message
