"""The base of modules that use NVML."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping

from ansible.module_utils.basic import AnsibleModule

from .._base import bytecode  # noqa: F401 (it speeds up the imports after it)
from .._base.payload import Payload
from .._nvml.binding import binding_from_payload
from .._nvml.session import NvmlOptions, parse_timeout
from .._policy.documents import stored_library_path
from .result import finish

NVML_OPTIONS = {"library_path": {"type": "path"}, "timeout": {"type": "raw"}}


class GpuModule(AnsibleModule):
    """It has the options library_path and timeout, and supports check mode. List it in meta/runtime.yml."""

    def __init__(self, options: dict[str, Any], **rules: Any) -> None:
        self._pynvml = Payload()
        all_options = {**NVML_OPTIONS, **self._pynvml.option, **options}
        super().__init__(argument_spec=all_options, supports_check_mode=True, **rules)

    @property
    def nvml_options(self) -> NvmlOptions:
        params = self.params
        options = NvmlOptions(params["library_path"] or stored_library_path(), parse_timeout(params["timeout"]))
        if not self._pynvml.text:
            return options
        return options._replace(load_binding=functools.partial(binding_from_payload, self._pynvml.text))

    def finish(self, work: Callable[[], Mapping[str, Any]]) -> None:
        finish(self, work)
