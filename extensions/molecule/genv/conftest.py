from pathlib import Path

import pytest

from support.ansible import run_playbook
from support.genv_guest import STACK, Shell


def logged_in(user):
    shell = Shell(user)
    yield shell
    shell.close()


@pytest.fixture(scope="session")
def alice():
    yield from logged_in("alice")


@pytest.fixture(scope="session")
def bob():
    yield from logged_in("bob")


@pytest.fixture
def role(tmp_path):
    def run(ok=True, **variables):
        inventory = Path(__file__).with_name("inventory.yml")
        return run_playbook(
            tmp_path, "gpufleet.nvidia.genv", inventory=inventory, variables=variables, stack=STACK, ok=ok
        )

    return run
