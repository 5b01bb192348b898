"""Shorthands for tests that run the diagnostics in their own process."""

import shlex

from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics import run
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.request import parse_request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from gpusim.build import write_script


def diagnose(check=False, timeout=60, library_path=None, progress=lambda _: None, **options):
    return run.diagnose(parse_request(options), NvmlOptions(library_path, timeout), check, progress)


def results(diagnosis, test):
    return [result for result in diagnosis["results"] if result["test"] == test]


def statuses(diagnosis, test):
    return [result["status"] for result in results(diagnosis, test)]


def install_dcgmi(host, output, status=0):
    """A stand-in. Gives the file into which it writes its arguments."""
    log = host.folder / "dcgmi.log"
    script = f'#!/bin/sh\necho "$@" > {shlex.quote(str(log))}\nprintf %s {shlex.quote(output)}\nexit {status}\n'
    write_script(host.folder / "bin/dcgmi", script)
    return log
