import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._topology.matrix import parse
from support import shared_data
from support.topology import SIX, matrix_text, pcie

TEXT = (
    "\t\x1b[4mGPU0\tGPU1\tGPU2\tNIC0\tNIC1\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n"
    "GPU0\t X \tNV4\tSYS\tPIX\tSYS\t0-15,32-47\t0\t\tN/A\n"
    "GPU1\tNV4\t X \tSYS\tNODE\tSYS\t0-15,32-47\t0\t\tN/A\n"
    "GPU2\tSYS\tSYS\t X \tSYS\tPHB\t16-31\t1\t\tN/A\n"
    "NIC0\tPIX\tNODE\tSYS\t X \tSYS\t\t\t\t\n"
    "NIC1\tSYS\tSYS\tPHB\tSYS\t X \t\t\t\t\n"
    "\nLegend:\n\n  X    = Self\n\nNIC Legend:\n\n  NIC0: mlx5_0\n  NIC1: mlx5_1\n"
)
READING = {
    "gpus": [
        {"index": 0, "cpu_affinity": "0-15,32-47", "numa_affinity": "0"},
        {"index": 1, "cpu_affinity": "0-15,32-47", "numa_affinity": "0"},
        {"index": 2, "cpu_affinity": "16-31", "numa_affinity": "1"},
    ],
    "nics": ["NIC0", "NIC1"],
    "links": [["X", "NV4", "SYS"], ["NV4", "X", "SYS"], ["SYS", "SYS", "X"]],
    "nic_links": [["PIX", "SYS"], ["NODE", "SYS"], ["SYS", "PHB"]],
}
FORMS = {
    "raw": TEXT,
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": "\ufeff" + TEXT,
    "prompt": "gpu01:~$ nvidia-smi topo -m\n" + TEXT + "gpu01:~$ ",
    "host name": "gpu1\n" + TEXT,
    "remark": "GPU0 is the slow one:\n```\n" + TEXT + "```",
    "gpu list": "GPU 0: Tesla T4 (UUID: GPU-1)\n" + TEXT,
    "no legend": TEXT.split("\nLegend")[0].strip(),
    "spaces": TEXT.expandtabs(),
    "no-break spaces": TEXT.replace("\t", "\xa0 "),
    "indented": re.sub(r"(?m)^", "    ", TEXT),
    "blank lines": TEXT.replace("\n", "\n\n"),
    "escape lost": TEXT.replace("\x1b", ""),
    "escape as caret": TEXT.replace("\x1b", "^["),
    "lower case": TEXT.lower().replace("nic", "NIC"),
    "old name": TEXT.replace("SYS", "SOC"),
    "no rows of NICs": re.sub(r"(?m)^NIC.*\n", "", TEXT),
    "markdown": "\n".join(f"| {line} |" for line in TEXT.replace("\t", " | ").splitlines()[:6]).replace(
        "\n", "\n|---|:-:|\n", 1
    ),
    "lines": TEXT.splitlines(),
}


def test_published_matrices_read_as_labelled():
    files = sorted(shared_data("topology").glob("*.txt"))
    assert len(files) >= 14
    for file in files:
        wanted = json.loads(file.with_suffix(".json").read_text().replace("SOC", "SYS"))
        found = parse(file.read_text())
        assert [gpu["index"] for gpu in found["gpus"]] == list(range(wanted["gpus"])), file
        assert [gpu["cpu_affinity"] for gpu in found["gpus"]] == wanted["cpu_affinity"], file
        assert (found["links"], found["nics"]) == (wanted["links"], wanted["nics"]), file
        assert [len(row) for row in found["nic_links"]] == [len(wanted["nics"])] * wanted["gpus"], file


@pytest.mark.parametrize("form", FORMS)
def test_pasted_forms_read_like_the_capture(form):
    assert parse(FORMS[form]) == READING


@pytest.mark.parametrize(
    ("tail", "cpu", "numa"),
    [
        ("\t\t\tN/A", None, None),
        ("", None, None),
        ("0-15\tN/A\t\tN/A", "0-15", None),
        ("0-15\t\t\tN/A", "0-15", None),
        ("\t3\t\tN/A", None, "3"),
        ("6,14,22,30\t0-1\t\tN/A", "6,14,22,30", "0-1"),
        ("0-71\t0,2-17\t\t2", "0-71", "0,2-17"),
        ("5\t0\t\tN/A", "5", "0"),
    ],
)
@pytest.mark.parametrize("save", [str, str.expandtabs])
def test_blank_and_unusual_affinities(tail, cpu, numa, save):
    gpus = parse(save(matrix_text(2, pcie, lambda index: tail)))["gpus"]
    assert gpus[1] == {"index": 1, "cpu_affinity": cpu, "numa_affinity": numa}


GRACE = (
    "        GPU0    GPU1    CPU Affinity    NUMA Affinity   GPU NUMA ID\n"
    "GPU0     X      NV18    0-71    0,3-9           2\n"
    "GPU1    NV18     X              1,11-17         10\n\nLegend:\n"
)


def test_a_list_of_numa_nodes_is_not_taken_for_cpus():
    assert parse(GRACE)["gpus"][1] == {"index": 1, "cpu_affinity": None, "numa_affinity": "1,11-17"}
    with pytest.raises(Invalid, match="'1,11-17' could be CPUs or NUMA nodes"):
        parse(re.sub(" +", " ", GRACE))


def test_one_gpu_with_a_lower_case_diagonal_and_no_affinity():
    assert parse("    GPU0\nGPU0   x")["links"] == [["X"]]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (TEXT.split("NIC1\tSYS")[0], 5, "cut off before the row of NIC1"),
        (TEXT.split("\t X \tSYS\tPHB")[0], 4, "cut off after 2 of 5"),
        (TEXT.replace("GPU1\tNV4\t X \tSYS\tNODE\tSYS\t0-15,32-47\t0\t\tN/A\n", ""), 3, "row of GPU1 should be here"),
        (TEXT.replace(" Affinity\tGPU NUMA ID", " Aff"), 1, "cut off"),
        (TEXT.split("\n", 1)[1], 1, "before the header"),
        (TEXT.replace("SYS\tNODE", "SYSNODE"), 3, "cells are fused"),
        (TEXT.replace(" X \tNV4", "XNV4"), 2, "cells are fused"),
        (TEXT.replace("NIC0\tNIC1", "NIC0NIC1"), 1, "fused"),
        (TEXT.replace("GPU0\tGPU1", "GPU0GPU1"), 1, "fused"),
        (TEXT.replace("PHB\t16-31", "PHB16-31"), 4, "cells are fused"),
        (TEXT.replace("GPU1\tNV4", "GPU1\tNV2"), 3, "GPU1 to GPU0 is NV2, but GPU0 to GPU1 is NV4 at line 2"),
        (TEXT.replace("NIC0\tPIX", "NIC0\tPXB"), 5, "asymmetric"),
        (TEXT.replace("NV4", "OK"), 2, "the links are X, NV1"),
        (TEXT.replace("NV4", "X"), 2, "diagonal"),
        (TEXT.replace("16-31", "16-3"), 4, "the affinity '16-3'"),
        (TEXT.replace("GPU1\tGPU2", "GPU1\tGPU1"), 1, "GPU1 twice"),
        (SIX.replace("\tGPU5", "", 1), 2, "more cells than the header"),
        (SIX + SIX, 8, "second matrix"),
        (SIX.rsplit("\t0\t", 1)[0], 7, "GPU5 is cut off"),
        ("$ nvidia-smi topo -m\r\n\r\n" + SIX.replace("PHB\tPHB", "PHBPHB", 1), 4, "fused"),
        (matrix_text(129, pcie), 1, "the limit is 128"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_damaged_matrix_is_refused_with_its_line(text, line, cause):
    with pytest.raises(Invalid, match=f"at line {line}: .*{re.escape(cause)}"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no topology matrix"),
        ("No devices were found", "no topology matrix"),
        (None, "not None"),
        ({"stdout": SIX}, "is the text that"),
        (SIX.encode("utf-16").decode("latin-1"), "UTF-16"),
        ("x" * (2 << 20), "limit"),
    ],
    ids=range(6),
)
def test_other_input_is_refused(text, cause):
    with pytest.raises(Invalid, match=cause):
        parse(text)


@settings(max_examples=300, deadline=None)
@given(st.integers(0, len(TEXT)), st.integers(0, 40), st.sampled_from(["", " ", "\n", "\t"]))
def test_losing_a_stretch_of_text_never_gives_wrong_links(start, length, filler):
    try:
        found = parse(TEXT[:start] + filler + TEXT[start + length :])
    except Invalid:
        return
    assert (found["links"], found["nic_links"]) == (READING["links"], READING["nic_links"])
