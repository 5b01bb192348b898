"""slurm.conf edits: what changes, and that nothing else does."""

import os
import re
import shutil
import tracemalloc

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import editor, hostlist, nodes
from support import shared_data
from support.slurm import config, edited, read_nodes

TYPES = "GresTypes=gpu\n"


@pytest.mark.parametrize(
    ("before", "desired_by_node", "after"),
    [
        ("NodeName=a CPUs=2  # mine\n", {"a": "gpu:1"}, "NodeName=a CPUs=2 Gres=gpu:1  # mine\n"),
        ("NodeName=a[1-3]\n", {"a[1-3]": "gpu:t4:2"}, "NodeName=a[1-3] Gres=gpu:t4:2\n"),
        ("NodeName=a[01-04]\n", {"a03": "gpu:1"}, "NodeName=a[01-02]\nNodeName=a03 Gres=gpu:1\nNodeName=a04\n"),
        (
            "nodename=a gres=nic:1,gpu:k80:2,nvgpufreq:1\n",
            {"a": "gpu:t4:4"},
            "nodename=a gres=nic:1,gpu:t4:4,nvgpufreq:1\n",
        ),
        ("NodeName=a \\\n  Gres=gpu:1 \\\n  CPUs=2\n", {"a": "gpu:2"}, "NodeName=a \\\n  Gres=gpu:2 \\\n  CPUs=2\n"),
        ("#NodeName=a Gres=gpu:9\nNodeName=a\n", {"a": "gpu:1"}, "#NodeName=a Gres=gpu:9\nNodeName=a Gres=gpu:1\n"),
        ('NodeName=a Gres="gpu:1"\n', {"a": ["gpu:2"]}, 'NodeName=a Gres="gpu:2"\n'),
        ("NodeName=a Gres=gpu:1 CPUs=2\n", {"a": "gpu:0"}, "NodeName=a CPUs=2\n"),
        ("NodeName=a Gres=gpu:x:1,gpu:y:1\n", {"a": "gpu:x:0"}, "NodeName=a Gres=gpu:y:1\n"),
        ("NodeName=DEFAULT Gres=gpu:1\nNodeName=a\n", {"a": "gpu:1"}, "NodeName=DEFAULT Gres=gpu:1\nNodeName=a\n"),
        (
            "NodeName=DEFAULT Gres=gpu:1\nNodeName=a\n",
            {"a": "gpu:0"},
            'NodeName=DEFAULT Gres=gpu:1\nNodeName=a Gres=""\n',
        ),
        (
            "NodeName=DEFAULT Gres=x:1\nNodeName=a\n",
            {"a": "gpu:1"},
            "NodeName=DEFAULT Gres=x:1\nNodeName=a Gres=x:1,gpu:1\n",
        ),
        (
            "NodeName=a[1-2] NodeAddr=10.0.0.[8-9] Port=7000-7001\n",
            {"a2": "gpu:1"},
            "NodeName=a1 NodeAddr=10.0.0.8 Port=7000\nNodeName=a2 NodeAddr=10.0.0.9 Port=7001 Gres=gpu:1\n",
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_moves_no_other_byte(before, desired_by_node, after, newline):
    assert edited((TYPES + before).replace("\n", newline), desired_by_node) == (TYPES + after).replace("\n", newline)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("NodeName=a", "NodeName=a Gres=gpu:1\nGresTypes=gpu"),
        ("grestypes=nic # ib\nNodeName=a\n", "grestypes=nic,gpu # ib\nNodeName=a Gres=gpu:1\n"),
        ("GresTypes=gpu\nGresTypes=nic\nNodeName=a\n", "GresTypes=gpu\nGresTypes=nic,gpu\nNodeName=a Gres=gpu:1\n"),
    ],
)
def test_the_name_joins_the_gres_types_that_count(before, after):
    assert edited(before, {"a": "gpu:1"}) == after


@pytest.mark.parametrize(
    ("text", "desired_by_node", "message"),
    [
        ("NodeName=gpu01\n", {"gpu1": "gpu:1"}, "defines the node 'gpu1'. Did you mean gpu01"),
        ("Include nodes.conf\n", {}, "line 1: the included file /etc/slurm/nodes.conf does not exist"),
        ("Include slurm.conf\n", {}, "includes itself"),
        ("Include conf.d/*\n", {}, "does not expand the pattern"),
        ("NodeName=a\nNodeName=a\n", {}, "defined twice"),
        ("NodeName=a[1-\n", {}, "line 1: .*unmatched"),
        ("NodeName=a[1-999999999]\n", {}, "more than the limit"),
        ("NodeName=a oops\n", {}, "'oops' is not Key=Value"),
        ("NodeName=a CPUs=4\u00a0Gres=gpu:1\n", {}, "line 1: .* not no-break ones"),
        ('NodeName="a CPUs=4"\n', {}, "as one value"),
        ("\ufeffNodeName=a\n", {}, "byte order mark"),
        ("NodeName=a\rNodeName=b\r", {}, "bare CR"),
        ("NodeName=a\n", {"a": "gpu:1 Weight=9"}, r"is not name\[:type\]:count"),
        ("NodeName=a\n", {"a": "gpu:1\nProlog=/x"}, r"is not name\[:type\]:count"),
        ("NodeName=a\n", {"a": "gpu:1,gpu:t4:1"}, "with and without a type"),
        ("NodeName=a[1-2]\n", {"a[1-2]": "gpu:1", "a2": "gpu:2"}, "named twice"),
    ],
)
def test_bad_input_is_named(text, desired_by_node, message):
    with pytest.raises(GpuFleetError, match=message):
        edited(text, desired_by_node)


def test_an_included_file_is_saved_with_its_owner_its_mode_and_a_backup(tmp_path):
    (tmp_path / "slurm.conf").write_text(f"ClusterName=Big\n{TYPES}include %c/nodes.conf\n")
    included = tmp_path / "big/nodes.conf"
    included.parent.mkdir()
    included.write_bytes(b"# caf\xe9\nNodeName=a\n")
    included.chmod(0o640)
    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    os.chown(included, owner, -1)
    config = editor.Config(tmp_path / "slurm.conf")
    nodes.set_gres(config, {"a": "gpu:1"})

    ((path, backup),) = editor.save(config.changed).items()
    assert (path, included.read_bytes()) == (str(included), b"# caf\xe9\nNodeName=a Gres=gpu:1\n")
    assert editor.read_file(backup) == b"# caf\xe9\nNodeName=a\n"
    assert {(os.stat(file).st_uid, os.stat(file).st_mode & 0o777) for file in (path, backup)} == {(owner, 0o640)}


def test_host_ranges_keep_padding_and_order():
    names = hostlist.expand("r[1-2]n[09-10],x,y[9-11]")
    assert names == ["r1n09", "r1n10", "r2n09", "r2n10", "x", "y9", "y10", "y11"]
    assert hostlist.compress(names) == "r1n[09-10],r2n[09-10],x,y[9-11]"


def test_every_public_slurm_conf_is_edited_correctly(tmp_path):
    samples = [path for path in shared_data("slurm").glob("*.conf*") if "gres" not in path.name]
    assert len(samples) >= 7
    for name in ("accounting.conf", "keep_alive.conf", "site_specific.conf"):
        (tmp_path / name).touch()
    for sample in samples:
        (tmp_path / "azure.conf").write_text("NodeName=hpc-[1-8] State=CLOUD\n")
        files = [shutil.copy(sample, tmp_path / "slurm.conf"), tmp_path / "azure.conf"][: 1 + ("cycle" in sample.name)]
        old = "".join(file.read_bytes().decode() for file in files)
        before = read_nodes(old)
        chosen = list(before)[::3]
        config = editor.Config(files[0])
        nodes.set_gres(config, dict.fromkeys(chosen, "gpu:h100:8"))
        editor.save(config.changed, backup=False)

        new = "".join(file.read_bytes().decode() for file in files)
        for name in chosen:
            others = [entry for entry in before[name]["gres"] if not entry.startswith("gpu")]
            before[name]["gres"] = sorted(["gpu:h100:8", *others])
        assert list(read_nodes(new).items()) == list(before.items()), sample.name
        assert "gpu" in editor.Config(files[0]).words("GresTypes")

        def rest(text):
            return [line for line in text.splitlines(True) if not re.search("(?i)^nodename|^grestypes|gres=", line)]

        assert rest(new) == rest(old), sample.name


@pytest.mark.parametrize("piece", ["\n", "#\n", "a=1\n", "a=1 ", "\\\n"])
def test_eight_megabytes_of_tiny_lines_or_keys_are_refused_before_they_are_parsed(piece):
    text = piece * ((8 << 20) // len(piece))
    tracemalloc.start()
    with pytest.raises(GpuFleetError, match="over the limit of 300000 lines"):
        config(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(text)
