"""Process 1 of the namespaces that hold a set of guests: it wires them up, boots them, and boots them again."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import threading
import traceback
from pathlib import Path
from urllib.parse import urlsplit

import cgroups
import tree
import vm

IMAGES = Path(__file__).resolve().parents[2] / ".cache" / "hosts" / "images"
ADDRESS = "10.77.0.1"
REBOOT = 133  # systemd-nspawn's exit code when the guest asked for one.
PR_SET_PDEATHSIG = 1


def addresses(guests):
    return {name: f"10.77.0.{number}" for number, name in enumerate(guests, 10)}


def call(*command):
    subprocess.run(command, check=True)


def ip(*lines, namespace=None):
    options = ["-netns", namespace] if namespace else []
    subprocess.run(["ip", *options, "-batch", "-"], input="\n".join(lines), text=True, check=True)


def mirror_of(image):
    url = urlsplit((image / "etc/apt/sources.list").read_text().split()[1])
    return url.hostname, url.port or {"http": 80, "https": 443}[url.scheme]


def pump(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def relay(listener, outside, mirror):
    """Passes connections on to the Debian mirror, which is all of the outside that a guest can reach."""
    os.setns(outside, os.CLONE_NEWNET)
    while True:
        guest, _ = listener.accept()
        try:
            upstream = socket.create_connection(mirror)
        except OSError:
            guest.close()
            continue
        for pair in ((guest, upstream), (upstream, guest)):
            threading.Thread(target=pump, args=pair, daemon=True).start()


def isolate(mirror):
    outside = os.open("/proc/self/ns/net", os.O_RDONLY)
    with contextlib.suppress(OSError):  # Without a network the guests still work, apt apart.
        mirror = socket.gethostbyname(mirror[0]), mirror[1]  # The resolver's files may lie in /run.
    os.unshare(os.CLONE_NEWNS | os.CLONE_NEWNET)
    call("mount", "--make-rprivate", "/")
    call("mount", "-t", "proc", "proc", "/proc")
    call("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    if cgroups.UNIFIED != cgroups.MOUNT:
        call("mount", "--bind", cgroups.UNIFIED, cgroups.MOUNT)
    ip("link set lo up", "link add hub type bridge", f"address add {ADDRESS}/24 dev hub", "link set hub up")
    listener = socket.create_server((ADDRESS, mirror[1]))
    threading.Thread(target=relay, args=(listener, outside, mirror), daemon=True).start()


def port_of(address):
    return "port" + address.rpartition(".")[2]


def connect(name, address):
    port = port_of(address)
    ip(f"netns add {name}", f"link add {port} type veth peer name eth0 netns {name}", f"link set {port} master hub up")
    ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up", namespace=name)


def mount_root(name, image):
    """The guest's disk: the image, with its changes in memory."""
    upper, work, root = (Path("/run/guests", name, part) for part in ("upper", "work", "root"))
    for path in (upper, work, root):
        path.mkdir(parents=True)
    call("mount", "-t", "overlay", "-o", f"lowerdir={image},upperdir={upper},workdir={work}", "overlay", root)
    return root


def boot(directory, name, guest, cgroup):
    cgroups.remove(cgroup / name, cgroups.MOUNT)
    (cgroups.MOUNT / cgroup / name).mkdir(parents=True)
    command = [
        *("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroups.MOUNT / cgroup / name)),
        *("systemd-nspawn", "--boot", f"--directory=/run/guests/{name}/root", f"--machine={name}"),
        *("--register=no", "--keep-unit", f"--network-namespace-path=/run/netns/{name}", "--console=read-only"),
        *("--resolv-conf=off", "--link-journal=no", "--timezone=off"),
        *(f"--bind-ro={source}:{target}" for target, source in guest.get("mounts", {}).items()),
    ]
    return spawn(directory, name, command)


def boot_under_qemu(directory, name, address):
    """The machine takes over the container's disk and address, and does its later reboots itself."""
    port = port_of(address)
    ip(f"link delete {port}", f"tuntap add {port} mode tap", f"link set {port} master hub up")
    disk = directory / f"{name}.disk"
    vm.make_disk(Path("/run/guests", name, "root"), disk, address)
    return spawn(directory, name, vm.command(disk, port, directory / f"{name}.console.log"))


def spawn(directory, name, command):
    log = (os.POSIX_SPAWN_OPEN, 1, str(directory / f"{name}.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    return os.posix_spawnp(command[0], command, environment, file_actions=[log, (os.POSIX_SPAWN_DUP2, 1, 2)])


def serve(directory, guests, cgroup):
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    mirror = mirror_of(IMAGES / next(iter(guests.values()))["suite"])
    isolate(mirror)
    hosts = {**addresses(guests), mirror[0]: ADDRESS}
    for name, guest in guests.items():
        connect(name, hosts[name])
        image = vm.TREE if guest.get("vm") else IMAGES / guest["suite"]
        tree.customise(mount_root(name, image), name, hosts, directory / "key")
    running = {boot(directory, name, guest, cgroup): name for name, guest in guests.items()}
    (directory / "ready").touch()
    while running:
        pid, status = os.wait()  # As process 1, this also reaps ssh's control masters.
        name = running.pop(pid, None)
        if name and os.waitstatus_to_exitcode(status) == REBOOT:
            if guests[name].get("vm"):
                running[boot_under_qemu(directory, name, hosts[name])] = name
            else:
                running[boot(directory, name, guests[name], cgroup)] = name


def run(directory, guests, cgroup):
    try:
        serve(directory, guests, cgroup)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
