"""The simulated boards and drivers. Figures follow public nvidia-smi captures; the K80's are approximate."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

KEPLER, MAXWELL, PASCAL, VOLTA, TURING, AMPERE, ADA, HOPPER, BLACKWELL, RUBIN = 2, 3, 4, 5, 6, 7, 8, 9, 10, 13


# Enum, id, compute slices, most instances, memory slices and last start of each profile.
_SEVEN_SLICES = (
    (0, 19, 1, 7, 1, 6),
    (7, 20, 1, 1, 1, 6),  # +me
    (9, 15, 1, 4, 2, 6),
    (1, 14, 2, 3, 2, 4),
    (2, 9, 3, 2, 4, 4),
    (3, 5, 4, 1, 4, 0),
    (4, 0, 7, 1, 8, 0),
)
_FOUR_SLICES = ((0, 14, 1, 4, 1, 3), (7, 21, 1, 1, 1, 3), (1, 5, 2, 2, 2, 2), (3, 0, 4, 1, 4, 0))
_USABLE_SHARE = 0.98


class MigProfile:
    def __init__(self, name: str, shape: tuple[int, ...], memory_mib: int, multiprocessors: int) -> None:
        self.name = name
        self.enum, self.id, self.slices, self.most, self.size, last_start = shape
        self.memory_mib = memory_mib
        self.multiprocessors = multiprocessors
        self.starts = list(range(0, last_start + 1, self.size))


def _mig(board_mib: int, shapes: tuple[tuple[int, ...], ...], sizes: list[tuple[int, int]]) -> list[MigProfile]:
    """`sizes` has each profile's MiB and multiprocessors. A name rounds the profile's share of the board's GiB."""
    gib, whole = -(-board_mib // 1024), shapes[-1][4]
    return [
        MigProfile(f"{one[2]}g.{(gib * one[4] + whole // 2) // whole}gb{'+me' if one[0] == 7 else ''}", one, *size)
        for one, size in zip(shapes, sizes)
    ]


def clock_steps(low: int, high: int, step: float) -> list[int]:
    """Highest first, as the driver lists them."""
    return [high, *(int(low + step * n) for n in reversed(range(round((high - low) / step))))]


class Board:
    """`watts` and `module_watts` are minimum, default and maximum. A module is a Grace CPU with its GPUs.

    `clocks` gives the graphics range of each memory clock, in MHz. `mig` gives the MiB of each profile, and then the
    multiprocessors of each.

    `heat_limits` are shutdown, slowdown, the memory's maximum and the GPU's maximum operating temperature. They are
    degrees, unless the board has `no_margin_at`: then they are margins (T.Limit) to that temperature.
    """

    def __init__(
        self,
        name: str,
        *,
        architecture: int,
        capability: tuple[int, int],
        device_id: int,
        memory_mib: int,
        watts: tuple[float, float, float],
        clocks: dict[int, tuple[int, int]],
        step: float,
        default_clocks: tuple[int, int],
        pcie_generation: int,
        features: str,
        heat_limits: tuple[int | None, ...],
        no_margin_at: int | None = None,
        pcie_width: int = 16,
        remap_banks: int = 0,
        module_watts: tuple[float, float, float] | None = None,
        mig: tuple[tuple[int, ...], tuple[int, ...]] | None = None,
    ) -> None:
        self.name = name
        self.architecture = architecture
        self.capability = capability
        self.device_id = device_id
        self.memory_mib = memory_mib
        self.watts = watts
        self.clocks = {memory: clock_steps(low, high, step) for memory, (low, high) in clocks.items()}
        self.step = step
        self.default_clocks = default_clocks
        self.max_clocks = (max(clocks), clocks[max(clocks)][1])
        self.pcie_generation = pcie_generation
        self.features = {*features.split(), *(["mig"] if mig else []), *(["row_remap"] if remap_banks else [])}
        self.heat_limits = heat_limits
        self.no_margin_at = no_margin_at
        self.pcie_width = pcie_width
        self.remap_banks = remap_banks
        self.module_watts = module_watts
        self.mig = _mig(memory_mib, _SEVEN_SLICES, list(zip(*mig))) if mig else []

    def variant(self, figures: dict[str, Any]) -> Board:
        """A board like this one, but for some figures as JSON holds them. MIG profiles grow with the memory.

        With the figure `quarter_multiprocessors`, MIG cuts it into four slices of that many multiprocessors.
        """
        board = object.__new__(Board)
        vars(board).update(vars(self), **figures)
        board.clocks = {int(memory): graphics for memory, graphics in board.clocks.items()}
        board.features = set(board.features)
        sizes = [(one.memory_mib * board.memory_mib // self.memory_mib, one.multiprocessors) for one in self.mig]
        quarter = figures.get("quarter_multiprocessors")
        if quarter:
            sizes = [(int(board.memory_mib * _USABLE_SHARE * one[4] / 4), quarter * one[2]) for one in _FOUR_SLICES]
        board.mig = (
            _mig(board.memory_mib, _FOUR_SLICES if quarter else _SEVEN_SLICES, sizes) if "mig" in board.features else []
        )
        return board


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
        heat_limits=(93, 88, None, None),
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
        features=f"{_DATACENTER} locked_gpu_clocks page_retirement memory_temperature nvlink",
        heat_limits=(90, 87, 85, 83),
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
        heat_limits=(96, 93, None, 85),
        pcie_width=8,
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
        features=f"{_DATACENTER} locked_gpu_clocks locked_memory_clocks memory_temperature nvlink",
        heat_limits=(92, 89, 95, 85),
        remap_banks=640,
        mig=((4864, 4864, 9856, 9856, 19968, 19968, 40192), (14, 14, 14, 28, 42, 56, 98)),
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
        features=f"{_DATACENTER} locked_gpu_clocks locked_memory_clocks memory_temperature nvlink",
        heat_limits=(92, 89, 95, 85),
        remap_banks=640,
        mig=((9856, 9856, 19968, 19968, 40192, 40192, 80384), (14, 14, 14, 28, 42, 56, 98)),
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
        features=f"{_DATACENTER} locked_gpu_clocks memory_temperature nvlink",
        heat_limits=(-8, -2, 0, 0),
        no_margin_at=87,
        remap_banks=2560,
        mig=((9984, 9984, 20096, 20096, 40448, 40448, 81152), (16, 16, 26, 32, 60, 64, 132)),
    ),
    "h200": Board(
        "NVIDIA H200",
        architecture=HOPPER,
        capability=(9, 0),
        device_id=0x2335,
        memory_mib=143771,
        watts=(200, 700, 700),
        clocks={3201: (345, 1980)},
        step=15,
        default_clocks=(3201, 1980),
        pcie_generation=5,
        features=f"{_DATACENTER} locked_gpu_clocks memory_temperature nvlink",
        heat_limits=(-8, -2, 0, 0),
        no_margin_at=87,
        remap_banks=3072,
        mig=((16384, 16384, 33280, 33280, 71424, 71424, 143360), (16, 16, 26, 32, 60, 64, 132)),
    ),
    "l40s": Board(
        "NVIDIA L40S",
        architecture=ADA,
        capability=(8, 9),
        device_id=0x26B9,
        memory_mib=46068,
        watts=(100, 350, 350),
        clocks={9001: (210, 2520), 405: (210, 405)},
        step=15,
        default_clocks=(9001, 2520),
        pcie_generation=4,
        features=f"{_DATACENTER} locked_gpu_clocks locked_memory_clocks",
        heat_limits=(-5, -2, None, 0),
        no_margin_at=88,
        remap_banks=192,
    ),
    "b200": Board(
        "NVIDIA B200",
        architecture=BLACKWELL,
        capability=(10, 0),
        device_id=0x2901,
        memory_mib=183359,
        watts=(200, 1000, 1000),
        clocks={3996: (120, 1965), 3402: (120, 1965)},
        step=7.5,
        default_clocks=(3996, 1965),
        pcie_generation=5,
        features=f"{_DATACENTER} locked_gpu_clocks memory_temperature nvlink",
        heat_limits=(-5, -3, 0, 0),
        no_margin_at=88,
        remap_banks=3840,
        mig=((20992, 20992, 45312, 45312, 91648, 91648, 182784), (18, 18, 30, 36, 72, 72, 148)),
    ),
    "gb200": Board(
        "NVIDIA GB200",
        architecture=BLACKWELL,
        capability=(10, 0),
        device_id=0x2941,
        memory_mib=189471,
        watts=(200, 1200, 1200),
        clocks={3996: (120, 2062)},
        step=7.5,
        default_clocks=(3996, 2062),
        pcie_generation=6,
        features=f"{_DATACENTER} locked_gpu_clocks memory_temperature nvlink c2c",
        heat_limits=(-5, -2, 0, 0),
        no_margin_at=87,
        remap_banks=3968,
        module_watts=(500, 2500, 2500),
        mig=((22528, 22528, 46592, 46592, 93696, 93696, 188416), (18, 18, 32, 38, 72, 76, 152)),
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
        heat_limits=(98, 95, None, 93),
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
