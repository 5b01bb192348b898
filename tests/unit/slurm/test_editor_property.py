"""Random slurm.conf files in every style, edited and then read by another parser."""

import random
import re

import pytest

from support.slurm import edited, read_nodes

GRES = ["gpu:2", "gpu:t4:1,gpu:a100:2", "nic:1", "nic:1,gpu:k80:4,nvgpufreq:1"]
WISHES = ["gpu:2", "gpu:h100:8", "gpu:0", "shard:16", "gpu:t4:1,shard:0", "nvgpufreq:1"]


def node_line(rng, names, extra):
    pairs = [f"CPUs={rng.randint(1, 64)}", "Feature=a,b", f"Gres={rng.choice(GRES)}", f'Gres="{rng.choice(GRES)}"']
    pairs = [*rng.sample(pairs[:2], rng.randint(0, 2)), *rng.sample(pairs[2:], rng.randint(0, 1)), *extra]
    rng.shuffle(pairs)
    text = ""
    for pair in [f"NodeName={names}", *pairs]:
        key, value = pair.split("=")
        gap = rng.choice([" ", "  ", "\t", " \\\n  ", " \\ # why\n "]) if text else rng.choice(["", " "])
        text += f"{gap}{rng.choice([str, str.lower, str.upper])(key)}={value}"
    return text + rng.choice(["", " ", " # Gres=gpu:9"])


def site_file(rng):
    lines = ["ClusterName=x", *rng.sample(["GresTypes=nic", "grestypes=gpu,nic # types", "", "# NodeName=old"], 2)]
    for rack in "abcd"[: rng.randint(1, 4)]:
        if rng.random() < 0.3:
            lines.append(node_line(rng, rng.choice(["DEFAULT", "default"]), []))
        low, count, width = rng.randint(0, 12), rng.randint(1, 6), rng.choice([1, 3])
        span = f"[{low:0{width}}-{low + count - 1:0{width}}]"
        extra = rng.choice([[], [f"NodeAddr=10.0.0.[1-{count}]"], [f"Port=[7001-{7000 + count}]"]])
        lines.append(node_line(rng, f"{rack}{span}" + (f",{rack}x" if not extra and count % 2 else ""), extra))
        lines.append(f"PartitionName={rack} Nodes={rack}{span} # keep")
    return ("\n".join(lines) + rng.choice(["\n", ""])).replace("\n", rng.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("seed", range(10))
def test_only_the_wished_gres_change(seed):
    rng = random.Random(seed)
    for _ in range(50):
        before = site_file(rng)
        expected = read_nodes(before)
        desired_by_node = {
            name: rng.choice(WISHES) for name in rng.sample(list(expected), rng.randint(1, len(expected)))
        }
        for name, desired in desired_by_node.items():
            replaced = re.findall(r"(?:^|,)(\w+)", desired)
            kept = [entry for entry in expected[name]["gres"] if entry.partition(":")[0] not in replaced]
            expected[name]["gres"] = sorted(kept + [entry for entry in desired.split(",") if not entry.endswith(":0")])

        after = edited(before, desired_by_node)

        assert list(read_nodes(after).items()) == list(expected.items()), (before, desired_by_node)
        assert edited(after, desired_by_node) == after
        for untouched in (r"(?m)^(?:Cluster|Partition)Name[^\r\n]*", r"# (?:why|types|NodeName=old)"):
            assert re.findall(untouched, after) == re.findall(untouched, before)
        assert after.count("\r\n") in (0, after.count("\n"))
        types = re.findall(r"(?im)^grestypes=(\S+)", after)
        needed = {
            entry.partition(":")[0]
            for desired in desired_by_node.values()
            for entry in desired.split(",")
            if entry[-2:] != ":0"
        }
        assert needed <= set(types[-1].split(",") if types else ())
