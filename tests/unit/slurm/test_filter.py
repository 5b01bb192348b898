import re

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.nvidia.plugins.filter.gres_conf import gres_conf
from support.slurm import A100, T4, TWO_SOCKETS, facts, split


def sockets(*cpus, cores=2):
    return {"sockets": [{"id": number, "cores": cores, "cpus": text} for number, text in enumerate(cpus)]}


def test_lines_follow_nvml_order_with_files_by_minor():
    node = facts(A100, A100, T4, affinity=["0-15,32-47", "0-15,32-47", "16-31,48-63"])
    assert gres_conf(node) == (
        "Name=gpu Type=nvidia_a100-sxm4-80gb File=/dev/nvidia2 Cores=0-15 Links=-1,2,0\n"
        "Name=gpu Type=nvidia_a100-sxm4-80gb File=/dev/nvidia1 Cores=0-15 Links=2,-1,0\n"
        "Name=gpu Type=tesla_t4 File=/dev/nvidia0 Cores=16-31 Links=0,0,-1\n"
    )


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"types": {"*t4": "small", "*": "other"}}, "Name=gpu Type=small File=/dev/nvidia0\n"),
        ({"types": {"tesla_t4": ""}, "flags": "nvidia_gpu_env"}, "Name=gpu File=/dev/nvidia0 Flags=nvidia_gpu_env\n"),
        ({"autodetect": "nvml", "shards_per_gpu": "4"}, "AutoDetect=nvml\nName=shard Count=4\n"),
        (
            {"node_name": "n[1-2]", "mps_per_gpu": 100, "autodetect": False, "types": None},
            "NodeName=n[1-2] Name=gpu Type=tesla_t4 File=/dev/nvidia0\nNodeName=n[1-2] Name=mps Count=100\n",
        ),
    ],
)
def test_choices(options, text):
    assert gres_conf(facts(T4, affinity=["0-3"]), links="no", cores=False, **options) == text


@pytest.mark.parametrize(
    ("affinity", "cpu", "declared", "cores"),
    [
        ("24-31,56-63", TWO_SOCKETS, {}, "16-31"),
        ("8-23", TWO_SOCKETS, {"sockets": 2, "cores_per_socket": 16}, "0-31"),
        ("1,3,5,7", sockets("0,2,4,6", "1,3,5,7"), {}, "2-3"),
        ("0-15", TWO_SOCKETS, {"sockets": 8, "cores_per_socket": 4}, None),
        ("0-15", TWO_SOCKETS, {"cores_per_socket": 32}, None),
        ("2-3", sockets("2-3", "0-1"), {}, None),
        ("64-70", TWO_SOCKETS, {}, None),
        ("0", {"sockets": [{"id": 0, "cores": 1, "cpus": "0"}, {"id": 1, "cores": 2, "cpus": "1-2"}]}, {}, None),
        ("0-15", None, {}, None),
        ("N/A", TWO_SOCKETS, {}, None),
    ],
)
def test_cores_are_whole_sockets_or_left_out(affinity, cpu, declared, cores):
    text = gres_conf(facts(T4, affinity=[affinity], cpu=cpu), **declared)
    assert re.findall(r"Cores=(\S+)", text) == ([cores] if cores else [])


def test_mig_devices_take_the_place_of_their_card():
    node = facts(A100, A100, A100)
    split(node["gpus"][1], "3g.40gb", "1g.10gb+me")
    split(node["gpus"][2])
    caps = "MultipleFiles=/dev/nvidia1,/dev/nvidia-caps/nvidia-cap{},/dev/nvidia-caps/nvidia-cap{}".format
    assert gres_conf(node).splitlines() == [
        "Name=gpu Type=nvidia_a100-sxm4-80gb File=/dev/nvidia2",
        f"Name=gpu Type=nvidia_a100_3g.40gb {caps(147, 148)}",
        f"Name=gpu Type=nvidia_a100_1g.10gb+me {caps(156, 157)}",
    ]


def test_an_odd_product_name_stays_one_value():
    assert gres_conf(facts("Odd #1: a,b"), links=False) == "Name=gpu Type=odd__1__a_b File=/dev/nvidia0\n"


@pytest.mark.parametrize(
    ("node", "options", "message"),
    [
        ({"gpus": [], "error": "No driver."}, {}, "No driver"),
        ({"gpus": [{"index": 0, "error": "GPU 0 is lost"}]}, {}, "GPU 0 is lost"),
        ({"gpufleet": {}}, {}, "Give ansible_facts.gpufleet"),
        (facts(None), {}, "no name for GPU 0"),
        (facts(T4), {"type": {}}, "Did you mean types"),
        (facts(T4), {"types": {"*": "a b"}}, "has the type 'a b'"),
        (facts(T4), {"types": {"*": 3090}}, "reads as a count"),
        (facts(T4, A100), {"types": {"*T4": ""}}, "some without"),
        (facts(T4), {"shards_per_gpu": 1.5}, "whole number"),
        (facts(T4), {"shards_per_gpu": 2, "mps_per_gpu": 100}, "two ways"),
        (facts(T4), {"node_name": "a\nName=x"}, "node_name"),
        (facts(T4), {"flags": "a b"}, "flags"),
        (facts(T4), {"autodetect": "rsmi"}, "Allowed: off, nvml, nvidia"),
    ],
)
def test_bad_input_is_named(node, options, message):
    with pytest.raises(AnsibleFilterError, match=message):
        gres_conf(node, **options)
