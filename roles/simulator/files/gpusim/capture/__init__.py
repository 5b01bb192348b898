"""A simulated machine from a real one's `nvidia-smi -q -x` or `nvidia-smi -q`.

`report` reads either form into paths and texts, and `values` finds and converts them. `board`, `readings`, `refusals`
and `mig` each make one part of a GPU, and `state` puts them together.
"""

from gpusim.capture.state import captured_state

__all__ = ["captured_state"]
