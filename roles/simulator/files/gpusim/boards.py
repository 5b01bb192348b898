"""The simulated boards and drivers. Figures follow public nvidia-smi captures; the K80's and B200's are approximate."""

from __future__ import annotations

KEPLER, VOLTA, TURING, AMPERE, ADA, HOPPER, BLACKWELL = 2, 5, 6, 7, 8, 9, 10


class MigProfile:
    def __init__(self, name: str, shape: tuple[int, int, int, int, int], memory_mib: int, multiprocessors: int) -> None:
        self.name = name
        self.enum, self.id, self.slices, self.most, self.size = shape
        self.memory_mib = memory_mib
        self.multiprocessors = multiprocessors
        last_start = {1: 6, 2: 4, 3: 4}.get(self.slices, 0)
        self.starts = list(range(0, last_start + 1, self.size))


def _mig(names: str, memory_mib: tuple[int, ...], multiprocessors: tuple[int, ...]) -> list[MigProfile]:
    # Enum, id, compute slices, most instances and memory slices of: 1g, 1g+me, 1g with double memory, 2g, 3g, 4g, 7g.
    shapes = [
        (0, 19, 1, 7, 1),
        (7, 20, 1, 1, 1),
        (9, 15, 1, 4, 2),
        (1, 14, 2, 3, 2),
        (2, 9, 3, 2, 4),
        (3, 5, 4, 1, 4),
        (4, 0, 7, 1, 8),
    ]
    return [MigProfile(*row) for row in zip(names.split(), shapes, memory_mib, multiprocessors)]


class Board:
    """`watts` is minimum, default and maximum. `clocks` gives the graphics range of each memory clock, in MHz."""

    def __init__(
        self,
        name: str,
        *,
        architecture: int,
        capability: tuple[int, int],
        device_id: int,
        memory_mib: int,
        watts: tuple[int, int, int],
        clocks: dict[int, tuple[int, int]],
        step: float,
        default_clocks: tuple[int, int],
        pcie_generation: int,
        features: str,
        mig: list[MigProfile] | None = None,
    ) -> None:
        self.name = name
        self.architecture = architecture
        self.capability = capability
        self.device_id = device_id
        self.memory_mib = memory_mib
        self.watts = watts
        self.clocks = clocks
        self.step = step
        self.default_clocks = default_clocks
        self.pcie_generation = pcie_generation
        self.features = {*features.split(), *(["mig"] if mig else [])}
        self.mig = mig or []

    def graphics_clocks(self, memory: int) -> list[int]:
        """Highest first, as the driver lists them."""
        low, high = self.clocks[memory]
        return [high, *(int(low + self.step * n) for n in reversed(range(round((high - low) / self.step))))]


_DATACENTER = "serial ecc application_clocks"

BOARDS = {
    "k80": Board(
        "Tesla K80",
        architecture=KEPLER,
        capability=(3, 7),
        device_id=0x102D,
        memory_mib=11441,
        watts=(100, 149, 175),
        clocks={2505: (562, 875), 324: (324, 324)},
        step=13,
        default_clocks=(2505, 562),
        pcie_generation=3,
        features=f"{_DATACENTER} auto_boost page_retirement",
    ),
    "v100": Board(
        "Tesla V100-SXM2-32GB",
        architecture=VOLTA,
        capability=(7, 0),
        device_id=0x1DB5,
        memory_mib=32768,
        watts=(150, 300, 300),
        clocks={877: (135, 1530)},
        step=7.5,
        default_clocks=(877, 1290),
        pcie_generation=3,
        features=f"{_DATACENTER} locked_gpu_clocks page_retirement nvlink",
    ),
    "t4": Board(
        "Tesla T4",
        architecture=TURING,
        capability=(7, 5),
        device_id=0x1EB8,
        memory_mib=15360,
        watts=(60, 70, 70),
        clocks={5001: (300, 1590), 405: (300, 645)},
        step=15,
        default_clocks=(5001, 585),
        pcie_generation=3,
        features=f"{_DATACENTER} locked_gpu_clocks page_retirement",
    ),
    "a100-40gb": Board(
        "NVIDIA A100-SXM4-40GB",
        architecture=AMPERE,
        capability=(8, 0),
        device_id=0x20B0,
        memory_mib=40960,
        watts=(100, 400, 400),
        clocks={1215: (210, 1410)},
        step=15,
        default_clocks=(1215, 1095),
        pcie_generation=4,
        features=f"{_DATACENTER} locked_gpu_clocks locked_memory_clocks row_remap nvlink",
        mig=_mig(
            "1g.5gb 1g.5gb+me 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb",
            (4864, 4864, 9856, 9856, 19968, 19968, 40192),
            (14, 14, 14, 28, 42, 56, 98),
        ),
    ),
    "a100": Board(
        "NVIDIA A100-SXM4-80GB",
        architecture=AMPERE,
        capability=(8, 0),
        device_id=0x20B2,
        memory_mib=81920,
        watts=(100, 500, 500),
        clocks={1593: (210, 1410)},
        step=15,
        default_clocks=(1593, 1275),
        pcie_generation=4,
        features=f"{_DATACENTER} locked_gpu_clocks locked_memory_clocks row_remap nvlink",
        mig=_mig(
            "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb",
            (9856, 9856, 19968, 19968, 40192, 40192, 80384),
            (14, 14, 14, 28, 42, 56, 98),
        ),
    ),
    "h100": Board(
        "NVIDIA H100 80GB HBM3",
        architecture=HOPPER,
        capability=(9, 0),
        device_id=0x2330,
        memory_mib=81559,
        watts=(200, 700, 700),
        clocks={2619: (345, 1980), 1593: (345, 1980)},
        step=15,
        default_clocks=(2619, 1980),
        pcie_generation=5,
        features=f"{_DATACENTER} locked_gpu_clocks row_remap nvlink",
        mig=_mig(
            "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb",
            (9984, 9984, 20096, 20096, 40448, 40448, 81152),
            (16, 16, 26, 32, 60, 64, 132),
        ),
    ),
    "l40s": Board(
        "NVIDIA L40S",
        architecture=ADA,
        capability=(8, 9),
        device_id=0x26B9,
        memory_mib=46068,
        watts=(100, 350, 350),
        clocks={9001: (210, 2520), 405: (210, 645)},
        step=15,
        default_clocks=(9001, 2520),
        pcie_generation=4,
        features=f"{_DATACENTER} locked_gpu_clocks locked_memory_clocks row_remap",
    ),
    "b200": Board(
        "NVIDIA B200",
        architecture=BLACKWELL,
        capability=(10, 0),
        device_id=0x2901,
        memory_mib=183359,
        watts=(200, 1000, 1000),
        clocks={3996: (120, 1965)},
        step=7.5,
        default_clocks=(3996, 1965),
        pcie_generation=5,
        features=f"{_DATACENTER} locked_gpu_clocks row_remap nvlink",
        mig=_mig(
            "1g.23gb 1g.23gb+me 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb",
            (20992, 20992, 45312, 45312, 91648, 91648, 182784),
            (18, 18, 30, 36, 72, 72, 148),
        ),
    ),
    "rtx3090": Board(
        "NVIDIA GeForce RTX 3090",
        architecture=AMPERE,
        capability=(8, 6),
        device_id=0x2204,
        memory_mib=24576,
        watts=(100, 350, 375),
        clocks={9751: (210, 2100), 9501: (210, 2100), 5001: (210, 2100), 810: (210, 2100), 405: (210, 420)},
        step=15,
        default_clocks=(9751, 1695),
        pcie_generation=4,
        features="locked_gpu_clocks locked_memory_clocks fan",
    ),
}

# The version and CUDA version of each driver branch.
DRIVERS = {
    "470": ("470.256.02", 11040),
    "535": ("535.230.02", 12020),
    "575": ("575.57.08", 12090),
    "580": ("580.95.05", 13000),
    "590": ("590.48.01", 13010),
    "595": ("595.58.03", 13020),
    "610": ("610.43.02", 13030),
}
DEFAULT_DRIVER = "575"
