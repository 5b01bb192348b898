"""The kernels and the binding, held against NVIDIA's own compiler, assembler, header and stub library."""

import ctypes
import re
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics import answers, cuda, device, ptx
from gpusim.cuda import status as simulated
from support import CACHE, ROOT, require
from support.diagnostics import diagnose

PACKAGE = ROOT / "plugins/module_utils/_diagnostics"
VOLTA_TO_BLACKWELL = (70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121)


def installed(path):
    require((CACHE / "cuda" / path).exists(), f".cache/cuda/{path}, from make setup")
    return CACHE / "cuda" / path


def assemble(tmp_path, text, architecture):
    (tmp_path / "kernels.ptx").write_bytes(text)
    command = [installed("wheels/nvidia/cuda_nvcc/bin/ptxas"), f"-arch=sm_{architecture}", "--warning-as-error"]
    return subprocess.run([*command, "kernels.ptx"], cwd=tmp_path, capture_output=True, text=True, check=False)


def with_header(code, *flags):
    command = ["cc", "-I", installed("wheels/nvidia/cuda_runtime/include"), *flags, "-x", "c", "-"]
    return subprocess.run(command, input=f"#include <cuda.h>\n{code}", capture_output=True, text=True, check=False)


def untrue(claims):
    """What the compiler says against claims about cuda.h."""
    return with_header("".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims), "-fsyntax-only").stderr


def claims_about_type(c_type, ours):
    value = f"*({c_type} *)8"
    yield f"sizeof({c_type}) == {ctypes.sizeof(ours)}"
    if issubclass(ours, ctypes.Array):
        return
    code = ours._type_
    kind = "void *" if code in ("P", "z") or not isinstance(code, str) else "float" if code == "f" else "int"
    yield f"__builtin_classify_type({value}) == __builtin_classify_type(({kind})0)"
    if not isinstance(code, str):
        yield from claims_about_type(f"__typeof__(*{value})", code)
    elif kind == "int":
        yield f"(({c_type})-1 < 0) == {int(code.islower())}"


def claims_about_calls(table):
    header = with_header("", "-E", "-P").stdout
    for name, ours in table.items():
        declared = re.search(rf"CUresult\s+{name}\s*\(([^)]*)\)", header)
        assert declared, f"cuda.h has no {name}"
        theirs = [re.sub(r"\w+$", "", " ".join(one.split())) for one in declared[1].split(",")]
        assert len(theirs) == len(ours), name
        for c_type, our_type in zip(theirs, ours):
            yield from claims_about_type(c_type, our_type)


def test_the_shipped_ptx_is_what_nvrtc_makes_of_the_source(tmp_path):
    tool = [sys.executable, ROOT / "tools/compile_kernels.py", installed("wheels/nvidia/cuda_nvrtc/lib")]
    subprocess.run([*tool, tmp_path / "ptx.py"], check=True)
    assert (tmp_path / "ptx.py").read_text() == (PACKAGE / "ptx.py").read_text(), "Run make ptx."


@pytest.mark.parametrize("architecture", VOLTA_TO_BLACKWELL)
def test_ptxas_accepts_the_ptx(tmp_path, architecture):
    done = assemble(tmp_path, ptx.PTX, architecture)
    assert done.returncode == 0, done.stderr


def test_ptxas_would_refuse_a_version_that_lacks_our_instructions(tmp_path):
    done = assemble(tmp_path, re.sub(rb"\.version \S+", b".version 6.0", ptx.PTX), 70)
    assert "requires PTX ISA .version" in done.stderr


def test_every_parameter_of_a_kernel_is_the_word_that_we_pass():
    entries = dict(re.findall(rb"\.entry (\w+)\(([^)]*)\)", ptx.PTX))
    counts = {name.decode(): parameters.count(b".param .u64") for name, parameters in entries.items()}
    assert counts == {"fill": 5, "verify": 6, "fp32": 3, "fp64": 3, "tensor": 3}
    assert sum(counts.values()) == b"".join(entries.values()).count(b".param")


def test_python_has_the_constants_of_the_kernels():
    defined = {
        name: int(value) for name, value in re.findall(r"#define (\w+) (\d+)", (PACKAGE / "kernels.c").read_text())
    }
    assert defined.pop("MAX_WARPS") * answers.WARP == device.THREADS
    assert defined == {name: getattr(answers, name) for name in defined}


def test_each_argument_has_the_type_that_cuda_h_declares():
    assert untrue(claims_about_calls(cuda.ARGUMENTS)) == ""


@pytest.mark.parametrize(
    "wrong", [(ctypes.POINTER(ctypes.c_uint), ctypes.c_size_t), (ctypes.POINTER(ctypes.c_ulonglong), ctypes.c_int)]
)
def test_a_wrong_argument_type_would_be_noticed(wrong):
    assert "static assertion failed" in untrue(claims_about_calls({"cuMemAlloc_v2": wrong})).lower()


@pytest.mark.parametrize("module, prefix", [(cuda, ""), (simulated, "CUDA_ERROR_")])
def test_each_constant_has_the_value_in_cuda_h(module, prefix):
    constants = {prefix + name: value for name, value in vars(module).items() if isinstance(value, int)}
    assert len(constants) > 10
    assert untrue(f"{name} == {value}" for name, value in constants.items()) == ""


def test_the_stub_library_has_each_symbol_and_is_no_verdict_on_the_gpu(make_host, tmp_path):
    host = make_host("h100").activate()
    folder = tmp_path / "driver"
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(installed("stub/targets/x86_64-linux/lib/stubs/libcuda.so"))
    (folder / "libnvidia-ml.so.1").symlink_to(f"{host.env['LD_LIBRARY_PATH']}/libnvidia-ml.so.1")
    diagnosis = diagnose(library_path=str(folder))
    assert diagnosis["status"] == "not_run"
    assert "(34). The loader finds the CUDA toolkit's stub" in diagnosis["results"][0]["message"]
