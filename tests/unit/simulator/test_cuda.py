"""The simulated libcuda is as strict as a driver, so that it catches a wrong use of it."""

import subprocess
import sys

import pytest

PRELUDE = """
import ctypes as c, os
cuda, handle = c.CDLL("libcuda.so.1"), c.c_void_p()
def start():
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(c.byref(handle), 0)
    cuda.cuCtxSetCurrent(handle)
def load(header):
    return cuda.cuModuleLoadData(c.byref(handle), header)
"""


def printed(host, code):
    output, _ = host.start(sys.executable, "-c", PRELUDE + code, stdout=subprocess.PIPE).communicate(timeout=300)
    return output.split()


@pytest.mark.parametrize(
    "code, status",
    [
        ("print(cuda.cuDeviceGetCount(c.byref(handle)))", 3),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = 'GPU-0'; print(cuda.cuInit(0))", 100),
        ("cuda.cuInit(0); print(cuda.cuMemAlloc_v2(c.byref(handle), c.c_size_t(8)))", 201),
        ("start(); print(cuda.cuMemAlloc_v2(c.byref(handle), c.c_size_t(1 << 40)))", 2),
        ("start(); cuda.cuMemAlloc_v2(c.byref(handle), 8); print(cuda.cuMemsetD8_v2(handle, 0, c.c_size_t(9)))", 1),
        ("start(); print(load(b'.version 8.8 .target sm_70 '))", 222),
        ("start(); print(load(b'.version 7.0 .target sm_80 '))", 218),
        ("start(); load(b'.version 6.4 .target sm_70 '); print(cuda.cuModuleGetFunction(0, handle, b'fill'))", 500),
        ("start(); os.wait() if os.fork() else print(cuda.cuDeviceGetCount(c.byref(handle)))", 3),
    ],
)
def test_a_wrong_use_gets_cudas_error(make_host, code, status):
    assert printed(make_host("t4", driver="535"), code) == [str(status)]


def test_cuda_numbers_the_fastest_gpu_first(make_host):
    host = make_host("t4", "h100")
    code = "start(); uuid = c.create_string_buffer(16); cuda.cuDeviceGetUuid_v2(uuid, 0); print(uuid.raw.hex())"
    assert printed(host, code) == [host.column("uuid")[1][4:].replace("-", "")]


def test_without_a_compiler_the_machines_own_libcuda_is_never_loaded(make_host):
    done = make_host("t4", compiled=False).gpufleet("diagnose")
    assert done.returncode == 3
    assert "the simulator needs a C compiler" in done.stdout
