"""libcuda.so.1: it runs the C source of the diagnostics' kernels on the CPU, over a small real memory."""

SONAME = "libcuda.so.1"
MARKER = "gpusimLaunch"  # A symbol that tells the simulator from a real driver.
