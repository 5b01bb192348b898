"""What the four topology filters share."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from ansible.errors import AnsibleFilterError
from jinja2 import Undefined

from ...module_utils._base.errors import GpuFleetError


@contextlib.contextmanager
def filter_errors(*arguments: Any) -> Iterator[None]:
    """Reports our errors as a filter's, and an undefined argument as undefined, so that `default` works."""
    for argument in arguments:
        if isinstance(argument, Undefined):  # Before core 2.19, these reach the filter.
            argument._fail_with_undefined_error()
    try:
        yield
    except GpuFleetError as error:
        raise AnsibleFilterError(str(error)) from None
