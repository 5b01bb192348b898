"""nvidia-smi --gpu-reset, and the faults that a remedy cures."""

import subprocess

import pytest

from gpusim.errors import SimulatorError
from support.engine import apply


def smi(host, *args):
    done = subprocess.run([host.folder / "bin/nvidia-smi", *args], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout


def faults(host):
    return [fault["kind"] for fault in host.read().state["faults"]]


@pytest.mark.parametrize(
    ("boards", "chosen", "status"),
    [
        (["h100"] * 2, "1", 0),
        (["a100"] * 2, "1", 3),
        (["a100"] * 2, "0,1", 0),
        (["v100"] * 2, "1", 3),
        (["v100", "v100", "t4"], "0,1", 0),
        (["t4"] * 2, "1", 0),
    ],
)
def test_linked_gpus_are_reset_by_the_rules_of_their_generation(make_host, boards, chosen, status):
    host = make_host(*boards)
    assert smi(host, "--gpu-reset", "-i", chosen)[0] == status
    assert host.read().gpus[1]["resets"] == (status == 0)


@pytest.mark.parametrize("hold", [lambda host: host.client(), lambda host: apply(persistence_mode=True)])
def test_a_holder_blocks_the_reset(make_host, hold):
    host = make_host("t4").activate()
    hold(host)
    status, output = smi(host, "-r")
    assert (status, "In use by another client" in output) == (255, True)
    assert host.read().gpus[0]["resets"] == 0


def test_a_fault_lasts_until_its_cure(make_host):
    host = make_host("t4")
    kinds = {"bad_memory": "reset", "wrong_math": "reboot", "slow_pcie": "power_cycle", "slow_compute": None}
    for kind, cure in kinds.items():
        host.fault(kind, 0, cured_by=cure)
    serial = host.column("serial")
    remedies = [lambda: smi(host, "-r"), host.reboot, lambda: host.reboot(power_cycle=True), lambda: host.swap(0)]
    for done, remedy in enumerate(remedies, start=1):
        remedy()
        assert faults(host) == list(kinds)[done:]
    assert host.column("serial") != serial


def test_an_xid_comes_again_after_each_remedy_that_does_not_cure_it(make_host):
    host = make_host("t4")
    host.fault("xid", 0, code=119, cured_by="power_cycle")
    counts = []
    for remedy in (lambda: smi(host, "-r"), host.reboot, lambda: host.reboot(power_cycle=True)):
        remedy()
        counts.append((host.folder / "kmsg").read_text().count("NVRM: Xid (PCI:0000:07:00): 119,"))
    assert counts == [2, 1, 0]


def test_an_xid_needs_its_gpu_and_code(make_host):
    with pytest.raises(SimulatorError, match="needs a GPU and a code"):
        make_host("t4").fault("xid", 0)
