import pytest

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.run import Inventory


@pytest.fixture
def start():
    def started(playbook, names, groups=None, hostvars=None, **settings):
        usual = {**dict.fromkeys(("batch", "max_fail_percentage", "max_out_of_service")), "options": {}}
        settings = {"target": "gpu", "targeted": list(names), "check_mode": False, **usual, **settings}
        return playbook.start(list(names), settings, Inventory(groups or {"gpu": list(names)}, hostvars or {}))

    return started
