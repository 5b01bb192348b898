# NVIDIA's compiler, assembler, header and stub library, against which the diagnostics are checked without a GPU.
.PHONY: ptx
CUDA := $(CACHE)/cuda

setup unit: $(CUDA)/wheels/.done $(CUDA)/stub/.done

# 12.9 is the only release that knows both Volta and every Blackwell.
$(CUDA)/wheels/.done: | $(UV)
	$(UV) pip install --quiet --no-deps --python $(CACHE)/uv --target $(@D) \
	    nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-nvcc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79
	touch $@

# Without micromamba the test that needs it says that it was left out, or fails in CI.
$(CUDA)/stub/.done:
	if command -v micromamba >/dev/null; then \
	    micromamba create --quiet --yes --no-deps --prefix $(@D) --channel conda-forge cuda-driver-dev_linux-64=12.9 \
	    && touch $@; \
	else echo "Not installed, for lack of micromamba: cuda-driver-dev_linux-64" >&2; fi

ptx: $(CUDA)/wheels/.done
	python3 tools/compile_kernels.py $(CUDA)/wheels/nvidia/cuda_nvrtc/lib plugins/module_utils/_diagnostics/ptx.py
