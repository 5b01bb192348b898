"""Topology matrices for the tests and the benchmark."""


def matrix_text(count, link, affinity=lambda index: "0-15\t0\t\tN/A"):
    """What nvidia-smi prints for `count` GPUs, where link(a, b) names the link for a < b."""
    header = "".join(f"\tGPU{index}" for index in range(count)) + "\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID"
    rows = [
        "\t".join([f"GPU{a}", *(" X " if a == b else link(*sorted((a, b))) for b in range(count)), affinity(a)])
        for a in range(count)
    ]
    return "\n".join([header, *rows]) + "\n"


def pcie(a, b):
    """Pairs on a switch, fours on a bridge, eights on a socket."""
    return "PIX" if a // 2 == b // 2 else "PXB" if a // 4 == b // 4 else "NODE" if a // 8 == b // 8 else "SYS"


# Three switches with two GPUs each. The first two switches share a host bridge.
SIX = matrix_text(6, lambda a, b: "PIX" if a // 2 == b // 2 else "PHB" if b < 4 else "SOC")
