"""Starting NVML, finding GPUs, and who they are."""

from __future__ import annotations

from ctypes import c_char, c_size_t, c_uint

from gpusim.abi import GPU, MIG_DEVICE, Handle, Pointer, api, make_handle, structure
from gpusim.errors import CORRUPTED_INFOROM, GPU_IS_LOST, INVALID_ARGUMENT, NOT_FOUND, Status
from gpusim.model import Gpu, Node
from gpusim.session import Session

PciInfo = structure(
    legacy=c_char * 16, domain=c_uint, bus=c_uint, device=c_uint, device_id=c_uint, subsystem=c_uint, bus_id=c_char * 32
)


@api("nvmlInit_v2")
def nvmlInitWithFlags(session: Session, node: Node) -> None:
    session.start(node)


@api()
def nvmlShutdown() -> None:
    """The session itself ends, since that must work with no machine too."""


@api()
def nvmlSystemGetDriverVersion(node: Node, out: Pointer, room: int) -> None:
    out.put_text(node.driver_version, room)


@api()
def nvmlSystemGetNVMLVersion(node: Node, out: Pointer, room: int) -> None:
    out.put_text(f"{node.cuda_version // 1000}.{node.driver_version}", room)


@api("nvmlSystemGetCudaDriverVersion_v2")
def nvmlSystemGetCudaDriverVersion(node: Node, out: Pointer) -> None:
    out.put(node.cuda_version)


@api()
def nvmlDeviceGetCount_v2(node: Node, out: Pointer) -> None:
    out.put(len(node.visible_gpus()))


def _open(session: Session, gpus: list[Gpu], out: Pointer, missing: int = NOT_FOUND) -> None:
    if not gpus:
        raise Status(missing)
    lost = gpus[0].node.fault("lost", gpus[0])
    if lost:
        raise Status(lost["code"] or GPU_IS_LOST)
    session.attach(gpus[0])
    out.put(make_handle(gpus[0]), c_size_t)


@api()
def nvmlDeviceGetHandleByIndex_v2(session: Session, node: Node, index: int, out: Pointer) -> None:
    _open(session, node.visible_gpus()[index : index + 1], out, INVALID_ARGUMENT)


@api()
def nvmlDeviceGetHandleByUUID(session: Session, node: Node, uuid: Pointer, out: Pointer) -> None:
    _open(session, [gpu for gpu in node.visible_gpus() if gpu["uuid"] == uuid.text()], out)


@api()
def nvmlDeviceGetHandleByPciBusId_v2(session: Session, node: Node, bus_id: Pointer, out: Pointer) -> None:
    _open(session, [gpu for gpu in node.visible_gpus() if gpu.bus_id == bus_id.text().upper().zfill(16)], out)


@api(cached=True)
def nvmlDeviceGetIndex(gpu: Gpu, out: Pointer) -> None:
    out.put(sum(other.index < gpu.index for other in gpu.node.visible_gpus()))


@api(cached=True)
def nvmlDeviceGetUUID(device: Handle, out: Pointer, room: int) -> None:
    out.put_text(device.gpu["uuid"] if device.expect(GPU, MIG_DEVICE).kind == GPU else device.compute["uuid"], room)


@api(cached=True)
def nvmlDeviceGetName(device: Handle, out: Pointer, room: int) -> None:
    gpu = device.expect(GPU, MIG_DEVICE).gpu
    name = gpu.reading("name", gpu.board.name) + ("" if device.kind == GPU else f" MIG {device.compute['name']}")
    out.put_text(b"\xf8\x95\xa0\x81\x8e\xf8\x91" if gpu.node.fault("garbled_name", gpu) else name, room)


@api(cached=True)
def nvmlDeviceGetSerial(gpu: Gpu, out: Pointer, room: int) -> None:
    gpu.need("serial")
    out.put_text(gpu["serial"], room)


@api(cached=True)
def nvmlDeviceGetMinorNumber(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu["minor"])


@api("nvmlDeviceGetPciInfo_v2", cached=True)
def nvmlDeviceGetPciInfo_v3(gpu: Gpu, out: Pointer) -> None:
    domain, bus, device, _ = gpu.address
    bus_id = gpu.bus_id.encode()
    device_id = gpu.board.device_id << 16 | 0x10DE
    out.fill(PciInfo, legacy=bus_id[4:], domain=domain, bus=bus, device=device, device_id=device_id, bus_id=bus_id)


@api()
def nvmlDeviceGetVbiosVersion(gpu: Gpu, out: Pointer, room: int) -> None:
    out.put_text(gpu.reading("vbios", f"{78 + 2 * gpu.board.architecture}.00.45.00.06"), room)


@api()
def nvmlDeviceGetBoardPartNumber(gpu: Gpu, out: Pointer, room: int) -> None:
    out.put_text(gpu.reading("part_number", f"900-2{gpu.board.device_id:04X}-0000-000"), room)


@api()
def nvmlDeviceGetInforomImageVersion(gpu: Gpu, out: Pointer, room: int) -> None:
    out.put_text(gpu.reading("inforom_version", "G500.0200.00.03"), room)


@api()
def nvmlDeviceValidateInforom(gpu: Gpu) -> None:
    if gpu.reading("inforom_corrupted", False):
        raise Status(CORRUPTED_INFOROM)


@api()
def nvmlDeviceGetVirtualizationMode(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.reading("virtualization", 0))


@api()
def nvmlDeviceGetArchitecture(gpu: Gpu, out: Pointer) -> None:
    out.put(gpu.board.architecture)


@api()
def nvmlDeviceGetCudaComputeCapability(gpu: Gpu, major: Pointer, minor: Pointer) -> None:
    major.put(gpu.board.capability[0])
    minor.put(gpu.board.capability[1])
