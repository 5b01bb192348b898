"""A guest on a real kernel, under qemu's software emulation.

That runs programs many times slower. So the guest starts as a container, where it is set up, and moves to qemu
at its first reboot.
"""

import subprocess
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "vm"
TREE = FOLDER / "root"

KERNEL_OPTIONS = """
    root=/dev/nvme0n1 rw rootwait console=ttyS0 net.ifnames=0 mitigations=off cryptomgr.notests no_timer_check quiet
    systemd.default_timeout_start_sec=600 systemd.getty_auto=no systemd.ssh_auto=no
"""

NETWORK = """\
[Unit]
DefaultDependencies=no
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -ec 'modprobe virtio_net; ip address add {address}/24 dev eth0; ip link set eth0 up'
"""


def make_disk(root, disk, address):
    units = root / "etc/systemd/system"
    (units / "address.service").write_text(NETWORK.format(address=address))
    (units / "sysinit.target.wants").mkdir(exist_ok=True)
    (units / "sysinit.target.wants/address.service").symlink_to("../address.service")
    subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, disk, "2G"], check=True)


def command(disk, tap, console):
    """The dummy module `nvidia` binds to the device `edu`."""
    return [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", f"file:{console}"),
        *("-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "2", "-m", "768"),
        *("-kernel", str(FOLDER / "kernel"), "-append", " ".join(KERNEL_OPTIONS.split())),
        *("-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=disk"),
        *(
            "-netdev",
            f"tap,id=net,ifname={tap},script=no,downscript=no",
            "-device",
            "virtio-net-pci,netdev=net,romfile=",
        ),
        *("-device", "edu"),
    ]
