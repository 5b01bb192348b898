"""Whatever the site had stays, and removal gives it back. TOOLKIT_SEEDS says how many sites of each kind are made."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest
import tomllib

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._toolkit.files import HEADER

FAULTS = Path(__file__).with_name("faults")
CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNC = 'runtime_type = "io.containerd.runc.v2"'
BINARY = "/usr/bin/nvidia-container-runtime"
SEEDS = range(int(os.environ.get("TOOLKIT_SEEDS", "24")))


def leaves(table, parents=()):
    found = {}
    for name, value in table.items():
        found.update(leaves(value, (*parents, name)) if isinstance(value, dict) else {(*parents, name): value})
    return found


def binaries(runtime):
    """containerd 2 reads the key in any letter case, and then the last one counts."""
    return [value for key, value in runtime["options"].items() if key.lower() == "binaryname"]


def crio(site):
    """As CRI-O merges its files: key by key, but a runtime whole."""
    settings, runtimes = {}, {}
    for path in (site.paths["crio_config"], *sorted(site.paths["crio_drop_in"].parent.glob("*"))):
        table = tomllib.loads(path.read_text()).get("crio", {}).get("runtime", {})
        runtimes.update(table.pop("runtimes", {}))
        settings.update(table)
    return {**settings, "runtimes": runtimes}


def docker(site):
    return json.loads(site.paths["docker_config"].read_bytes())


def some(rng, *items):
    return rng.sample(items, rng.randint(0, len(items)))


def truth(rng):
    return rng.choice(["true", "false"])


def docker_site(site, rng):
    own = rng.choice([{"path": BINARY}, {"args": [], "path": "nvidia-container-runtime"}, None, None])
    runtimes = dict(some(rng, ("crun", {"path": "/usr/bin/crun"}), *([("nvidia", own)] if own else [])))
    config = dict(
        some(
            rng,
            ("log-opts", {"max-size": "10m", "tag": 'a "}, b'}),
            ("labels", ["site=Zürich"]),
            ("features", dict(some(rng, ("buildkit", True), ("cdi", rng.random() < 0.3)))),
            ("default-runtime", rng.choice(["runc", *runtimes])),
        )
    )
    if runtimes or rng.random() < 0.3:
        config = dict(rng.sample([*config.items(), ("runtimes", runtimes)], len(config) + 1))
    layout = {"indent": rng.choice([None, 1, 4, "\t"]), "separators": rng.choice([(",", ":"), (", ", " : ")])}
    text = json.dumps(config, ensure_ascii=rng.random() < 0.5, **layout) + rng.choice(["", "\n"])
    site.write("docker_config", text.replace("\n", rng.choice(["\n", "\r\n"])))
    return docker, ("default-runtime",), ("features", "cdi")


def containerd_site(site, rng):
    binary, cgroup = rng.choice([("BinaryName", "SystemdCgroup"), ("binaryName", "systemdCgroup")])
    runc = [f'options.{binary} = "/opt/bin/runc"', f"options.{cgroup} = true", 'base_runtime_spec = "/runc.json"']
    own = [f'options.{binary} = "/opt/nvidia"', f"options.{cgroup} = {truth(rng)}", 'base_runtime_spec = "/own.json"']
    runtimes = {"runc": runc, **({"nvidia": own} if rng.random() < 0.6 else {})}
    version = rng.choice([2, site.newest_version()])
    cri = CRI if version == 2 else 'plugins."io.containerd.cri.v1.runtime"'
    lines = [f"[{cri}]", *some(rng, "max_container_log_line_size = -1  # Ours.", f"enable_cdi = {truth(rng)}")]
    lines += [f"[{cri}.containerd]", *some(rng, f'default_runtime_name = "{rng.choice(list(runtimes))}"')]
    for name, settings in runtimes.items():
        lines += [f"[{cri}.containerd.runtimes.{name}]", RUNC, *some(rng, *settings)]
    place = rng.choice(["config.toml", "config.toml", "10-site.toml", "99-nvidia.toml"])
    main = ["# The site's.", f"version = {version}"]
    if place == "config.toml":
        main += [*some(rng, "imports = [\n  # none\n]"), *lines]
    else:
        main.append(f'imports = ["conf.d/{rng.choice(["*.toml", place])}"]')
        if place == "99-nvidia.toml":  # As nvidia-ctk leaves it: the runtime, beside a copy of the main file's table.
            main += lines[: next((at for at, line in enumerate(lines) if line.endswith("nvidia]")), None)]
            main = [line for line in main if line != 'default_runtime_name = "nvidia"']
        site.write("containerd_drop_in", "\n".join([f"version = {version}", *lines, ""]), place)
    site.write("containerd_config", "\n".join([*main, ""]).replace("\n", rng.choice(["\n", "\r\n"])))
    return type(site).cri, ("containerd", "default_runtime_name"), ("enable_cdi",)


def crio_site(site, rng):
    site.write("crio_config", '[crio.runtime.runtimes.crun]\nruntime_path = "/usr/bin/crun"\nmonitor_cgroup = "pod"\n')
    lines = ["[crio.runtime]", *some(rng, "pids_limit = 9", 'default_runtime = "crun"')]
    if rng.random() < 0.7:
        lines += ["[crio.runtime.runtimes.nvidia]", *some(rng, 'runtime_path = "/opt/nvidia"', 'runtime_root = "/r"')]
    site.write("crio_drop_in", "\n".join([*lines, ""]), rng.choice(["10-site.conf", "99-nvidia.toml"]))
    return crio, ("default_runtime",), ()


def edit(site, runtime):
    """What an admin adds to the main file later. Returns the same edit for the files as they were."""
    path = site.paths[f"{runtime}_config"]

    def edited(content):
        if runtime != "docker":
            return content + b"# A later edit.\n"
        is_empty = not json.loads(content)
        return content.replace(b"{", b'{"debug": true' + (b"" if is_empty else b","), 1)

    path.write_bytes(edited(path.read_bytes()))
    return lambda files: {**files, path: edited(files[path])}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("runtime", ["docker", "containerd", "crio"])
def test_the_sites_settings_stay_and_removal_gives_its_files_back(site, gpu, runtime, seed):
    rng = random.Random(f"{runtime} {seed}")
    generate = {"docker": docker_site, "containerd": containerd_site, "crio": crio_site}[runtime]
    read, default_key, cdi_key = generate(site, rng)
    files, before = site.files(), leaves(read(site))
    wish, cdi = rng.choice([None, True]), some(rng, "cdi")

    site.run(runtime, *cdi, default_runtime=wish)
    config = read(site)
    after, asked = leaves(config), {**({default_key: "nvidia"} if wish else {}), **({cdi_key: True} if cdi else {})}
    # To containerd, an empty value and none are the same.
    expected = {key: value for key, value in {**before, **asked}.items() if key and value != ""}
    assert {key: after.get(key) for key in expected} == expected
    assert after.get(default_key) == expected.get(default_key)
    if runtime == "containerd":
        assert binaries(config["containerd"]["runtimes"]["nvidia"]) in ([BINARY], ["/opt/nvidia"])
    else:
        assert config["runtimes"]["nvidia"]["path" if runtime == "docker" else "runtime_path"]
    assert not site.run(runtime, *cdi, default_runtime=wish)["changed"]

    if seed % 2:
        files = edit(site, runtime)(files)
    site.run(state="absent")
    left = site.files()
    if runtime == "docker" and seed % 2:  # Where an object was empty, the blanks inside it are not remembered.
        path = site.paths["docker_config"]
        left[path], files[path] = (b"".join(side[path].split()) for side in (left, files))
    assert left == files


def test_a_site_that_has_the_runtime_keeps_it_whole(site, gpu):
    site.write("containerd_config", (FAULTS / "containerd-own-runtime.toml").read_bytes())
    before = site.cri()["containerd"]
    assert not site.run("containerd", default_runtime=True)["changed"]
    site.run("containerd", "cdi")
    assert site.cri()["enable_cdi"]
    assert site.cri()["containerd"] == before
    assert before["runtimes"]["nvidia"]["options"] == {"BinaryName": BINARY, "SystemdCgroup": True}
    if "runc" not in before["runtimes"]:  # Only containerd 2 keeps its built-in one.
        with pytest.raises(GpuFleetError, match=r"default runtime would be runc, which .* lacks"):
            site.run("containerd", default_runtime=False)
    assert site.run(state="absent")["in_use"] == ["containerd"]


def test_the_runtime_names_one_binary_however_the_site_spells_it(site):
    site.write("containerd_config", (FAULTS / "containerd-letter-case.toml").read_bytes())
    site.run("containerd", default_runtime=True)
    runtimes = site.cri()["containerd"]["runtimes"]
    assert runtimes["nvidia"]["options"] == {"BinaryName": BINARY, "systemdCgroup": True}
    assert binaries(runtimes["runc"])[-1] == "/opt/bin/runc"


def test_a_file_made_from_containerds_defaults_keeps_every_setting(site):
    defaults = subprocess.check_output(["containerd", "config", "default"], text=True)
    site.write("containerd_config", defaults.replace("SystemdCgroup = false", "SystemdCgroup = true"))
    files, before = site.files(), leaves(site.cri())
    site.run("containerd")
    assert before.items() <= leaves(site.cri()).items()
    runtimes = site.cri()["containerd"]["runtimes"]
    assert runtimes["nvidia"]["options"] == {**runtimes["runc"]["options"], "BinaryName": BINARY}
    site.run(state="absent")
    assert site.files() == files


@pytest.mark.parametrize("wish", [None, False])
def test_removal_leaves_a_docker_runtime_that_we_never_added_and_its_packages(site, wish):
    site.write("docker_config", (FAULTS / "docker-own-runtime.json").read_bytes())
    before = site.files()
    site.run("docker", default_runtime=wish)
    assert ("default-runtime" in docker(site)) == (wish is None)
    for _ in range(2):
        result = site.run(state="absent")
        assert site.files() == before
        assert result["in_use"] == ["docker"]
        assert "packages stay" in result["warnings"][0]


def first_release(site, runtime, **memo):
    """The record as release 1.0.0 stored it."""
    paths = {key.partition("_")[2]: str(path) for key, path in site.paths.items() if key.startswith(runtime)}
    (site.root / "state").mkdir()
    record = {"version": 1, "runtimes": {runtime: {**paths, "created": False, "replaced": [], **memo}}}
    (site.root / "state/container_toolkit.json").write_text(json.dumps(record))


def test_the_first_releases_record_does_not_make_the_sites_docker_runtime_ours(site):
    path = site.write("docker_config", (FAULTS / "docker-own-runtime.json").read_bytes())
    first_release(site, "docker")
    site.run(state="absent")
    assert path.read_bytes() == (FAULTS / "docker-own-runtime.json").read_bytes()


def test_a_drop_in_of_the_first_release_gets_back_what_it_lost_and_keeps_what_it_gave(site):
    runc = f"[{CRI}.containerd.runtimes.runc]\n{RUNC}\noptions.SystemdCgroup = true\n"
    nvidia = f'[{CRI}.containerd.runtimes.nvidia]\n{RUNC}\noptions.BinaryName = "{BINARY}"\n'
    text = f'version = 2\n{runc}{nvidia}base_runtime_spec = "/nvidia.json"\n'
    main = site.write(
        "containerd_config", f'imports = ["{site.paths["containerd_drop_in"].parent}/99-nvidia*.toml"]\n{text}'
    )
    site.write("containerd_drop_in", f"{HEADER}version = 2\n{runc}{nvidia}options.SystemdCgroup = true\n")
    first_release(site, "containerd", added_imports=True)
    site.run("containerd")
    runtime = site.cri()["containerd"]["runtimes"]["nvidia"]
    assert (runtime["base_runtime_spec"], runtime["options"]["SystemdCgroup"]) == ("/nvidia.json", True)
    assert not site.run("containerd")["changed"]
    site.run(state="absent")
    assert site.files() == {main: text.encode()}


def test_an_edit_between_two_runs_outlasts_the_removal_and_the_copy_is_private(site):
    path = site.write("docker_config", '{"debug":true}')
    site.run("docker")
    path.write_text(path.read_text().replace('"debug":true', '"debug":false'))
    site.run("docker", default_runtime=True)
    (copy,) = (site.root / "state/container_toolkit").iterdir()
    assert copy.stat().st_mode & 0o777 == 0o600
    site.run(state="absent")
    assert site.files() == {path: b'{"debug":false}'}


def test_without_its_copy_a_file_loses_only_our_keys(site):
    path = site.write("docker_config", '{"debug":true}')
    site.run("docker")
    next((site.root / "state/container_toolkit").iterdir()).unlink()
    site.run(state="absent")
    assert path.read_text() == '{"debug":true}'


def test_what_was_added_to_our_drop_in_outlasts_the_removal(site):
    site.write("containerd_config", "version = 2\n")
    site.run("containerd", default_runtime=True)
    drop_in = site.paths["containerd_drop_in"]
    drop_in.write_text(f'{drop_in.read_text()}\n[{CRI}.cni]\nconf_dir = "/site/cni"\n')
    site.run(state="absent")
    cri = site.cri()
    assert cri["cni"]["conf_dir"] == "/site/cni"
    assert (cri["containerd"]["default_runtime_name"], list(cri["containerd"]["runtimes"])) == ("runc", ["runc"])


def test_removal_never_leaves_a_default_without_its_runtime(site):
    main = site.write("containerd_config", "version = 2\n")
    site.run("containerd", "docker")
    site.write("docker_config", json.dumps({**docker(site), "default-runtime": "nvidia"}))
    main.write_text(f'{main.read_text()}[{CRI}.containerd]\ndefault_runtime_name = "nvidia"\n')
    before = site.files()
    with pytest.raises(GpuFleetError, match="Your own files make nvidia the default runtime of containerd"):
        site.run(state="absent")
    assert site.files() == before
    site.write("containerd_config", "version = 2\n")
    assert site.run(state="absent")["in_use"] == ["docker"]
    assert "nvidia" in docker(site)["runtimes"]


def test_another_path_for_the_drop_in_leaves_the_sites_file_where_it_is(site):
    site.write("crio_config", "")
    theirs = site.write("crio_drop_in", f'[crio.runtime.runtimes.nvidia]\nruntime_path = "{BINARY}"\n')
    site.run("crio")
    site.run("crio", crio_drop_in=str(theirs.with_name("zz.toml")))
    assert crio(site)["runtimes"] == {"nvidia": {"runtime_path": BINARY}}
    assert theirs.exists()
