import pytest

from contract.node import RELEASES, Node


@pytest.fixture(params=sorted(path.name for path in RELEASES.iterdir()))
def release(request):
    return RELEASES / request.param


@pytest.fixture
def stored(release, make_host):
    """Makes a node with fresh GPUs and the files that the release left in a case of record.py."""

    def make(case, boards=("a100", "a100")):
        return Node(make_host(*boards, name="node1")).restore(release / "nodes" / case)

    return make
