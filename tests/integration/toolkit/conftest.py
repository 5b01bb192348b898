"""A host in a folder, with Debian's real containerd and dockerd. nvidia-ctk, crio and systemctl are stand-ins.

TOOLKIT_PROGRAMS names a folder whose programs come first, to try the real nvidia-ctk or another containerd.
"""

import os
import subprocess

import pytest
import tomllib

from ansible_collections.gpufleet.nvidia.plugins.module_utils._toolkit import setup
from support import CACHE, ROOT, require

# A unit runs while it has a file in $UNITS, which gains a mark at each start.
SYSTEMCTL = """#!/bin/sh
for unit; do :; done
case "$1 $2" in
'show --property=ActiveState') test -e "$UNITS/$unit" && echo active || echo inactive ;;
'show --property=InvocationID') cat "$UNITS/$unit" ;;
restart*)
    if [ -e "$UNITS/refuse" ] && grep -qs nvidia "$(cat "$UNITS/refuse")"; then echo "Job failed." >&2; exit 1; fi
    printf + >>"$UNITS/$unit" ;;
esac
"""


class Site:
    def __init__(self, root):
        self.root = root
        self.paths = {option: root / path.lstrip("/") for option, path in setup.PATHS.items()}

    def write(self, option, text, name=None):
        """Writes the file of that option, or one of that name beside it."""
        path = self.paths[option].with_name(name) if name else self.paths[option]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def run(self, *runtimes, check=False, **options):
        paths = {option: str(path) for option, path in self.paths.items()}
        return setup.run({"state": "present", "runtimes": list(runtimes), **paths, **options}, check)

    def files(self):
        return {
            path: path.read_bytes() for path in self.root.rglob("*") if path.is_file() and "units" not in path.parts
        }

    def cri(self):
        """What containerd makes of the files, with the tables that containerd 2 splits joined again."""
        command = ["containerd", "--config", self.paths["containerd_config"], "config", "dump"]
        plugins = tomllib.loads(subprocess.check_output(command, text=True))["plugins"]
        return {key: value for name in plugins if ".cri" in name for key, value in plugins[name].items()}

    def newest_version(self):
        """Of containerd's configuration."""
        return tomllib.loads(subprocess.check_output(["containerd", "config", "default"], text=True))["version"]

    def start(self, unit):
        with (self.root / "units" / f"{unit}.service").open("a") as file:
            file.write("+")

    def starts(self, unit):
        return len((self.root / "units" / f"{unit}.service").read_text())


@pytest.fixture
def suite():
    return "trixie"


@pytest.fixture
def site(suite, tmp_path, monkeypatch):
    debian = CACHE / "toolkit" / suite
    require((debian / "usr/sbin/dockerd").exists(), f"{debian} (make setup, as root)")
    root, programs = tmp_path / "root", tmp_path / "bin"
    (root / "units").mkdir(parents=True)
    programs.mkdir()
    for name, script in {"systemctl": SYSTEMCTL, "crio": "#!/bin/sh\n", "docker-proxy": "#!/bin/sh\n"}.items():
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    standins = ROOT / "extensions/molecule/container_toolkit/standins"
    folders = [os.environ.get("TOOLKIT_PROGRAMS"), programs, standins, debian / "usr/bin", debian / "usr/sbin"]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, filter(None, folders)), os.environ["PATH"]]))
    monkeypatch.setenv("UNITS", str(root / "units"))
    monkeypatch.setenv("GPUFLEET_STATE_DIR", str(root / "state"))
    monkeypatch.setenv("GPUFLEET_RUN_DIR", str(root / "run"))
    return Site(root)


@pytest.fixture
def gpu(site):
    """A driver root with one GPU, named in the refresh unit's environment file. Gives the specification's path."""
    (site.root / "dev").mkdir()
    (site.root / "dev/nvidia0").touch()
    spec = site.root / "cdi/nvidia.yaml"
    site.write("cdi_config", f'# A=b\nNVIDIA_CTK_DRIVER_ROOT="{site.root}"\r\nNVIDIA_CTK_CDI_OUTPUT_FILE_PATH={spec}\n')
    return spec
