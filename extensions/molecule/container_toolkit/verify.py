"""verify.py runtimes|dnf STEP: checks a guest after that step of verify.yml."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import tomllib

PACKAGES = [
    "libnvidia-container-tools",
    "libnvidia-container1",
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
]
SITE_FILES = ["/etc/docker/daemon.json", "/etc/containerd/config.toml"]


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def versions(kind):
    if kind == "dnf":
        listing = output("rpm", "-qa", "--queryformat=%{NAME} %{VERSION}-%{RELEASE}\\n")
    else:
        listing = output("dpkg-query", "--show")
    return dict(line.split() for line in listing.splitlines() if "nvidia-container" in line)


def upgrade(kind):
    if kind == "dnf":
        output("dnf", "--assumeyes", "upgrade")
    else:
        output("apt-get", "install", "--yes", "--only-upgrade", *PACKAGES)


def running_docker():
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("/run/docker.sock")
        connection.sendall(b"GET /info HTTP/1.0\r\n\r\n")
        return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])


def check_configured():
    cri = tomllib.loads(output("containerd", "config", "dump"))["plugins"]["io.containerd.grpc.v1.cri"]
    runtimes = cri["containerd"]["runtimes"]
    assert cri["sandbox_image"] == "registry.example.org/pause:3.9"
    assert cri["enable_cdi"] and cri["containerd"]["default_runtime_name"] == "nvidia"
    assert runtimes["runc"]["options"] == {"SystemdCgroup": True}
    assert runtimes["nvidia"]["options"] == {"SystemdCgroup": True, "BinaryName": "/usr/bin/nvidia-container-runtime"}
    assert Path("/etc/containerd/config.toml").read_text().startswith("# The site's own file.\n")
    output("dockerd", "--validate")
    assert json.loads(Path("/etc/docker/daemon.json").read_text())["features"] == {"buildkit": True, "cdi": True}
    assert "nvidia.com/gpu" in Path("/var/run/cdi/nvidia.yaml").read_text()
    assert output("systemctl", "is-enabled", "nvidia-cdi-refresh.service") == "enabled\n"


def check_nothing_left(kind):
    # The link from nvidia-persistenced to the boot unit belongs to the stored policy.
    names = ("-name", "*nvidia*", "!", "-name", "nvidia-persistenced.*", "-o", "-name", "*container?toolkit*")
    folders = [folder for folder in ("/etc", "/run/cdi", "/run/gpufleet", "/var/lib/gpufleet") if Path(folder).exists()]
    assert (left := output("find", *folders, *names)) == "", left
    if kind == "dnf":
        assert Path("/etc/dnf/plugins/versionlock.list").read_text() == "kernel-0:5.14.0-1.*\n"
    else:
        for path in map(Path, SITE_FILES):
            assert path.read_bytes() == Path("/root/site", path.name).read_bytes(), path


def main(kind, step):
    version = {"installed": "1.20.0-1", "restarted": "1.19.1-1", "waiting": "1.19.1-1", "removed": None}[step]
    if step == "installed":
        upgrade(kind)  # The repository also has 1.21.0.
    assert versions(kind) == (dict.fromkeys(PACKAGES, version) if version else {}), versions(kind)
    if step == "removed":
        check_nothing_left(kind)
    if kind == "runtimes":
        assert running_docker()["DefaultRuntime"] == ("nvidia" if step in ("restarted", "waiting") else "runc")
        if step == "installed":
            check_configured()


main(*sys.argv[1:])
