"""GPUs are tested side by side, but take turns at a link that they share."""

import os
import time

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.polling import poll
from ansible_collections.gpufleet.nvidia.plugins.module_utils._diagnostics.pool import Pool, Stopped, Task
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions


def reports(work, gpus):
    with Pool(NvmlOptions(), [Task(gpu, work) for gpu in gpus]) as pool:
        return [report for _, report in pool.reports()]


def test_all_run_at_once_and_one_at_a_time_has_the_turn(make_host, tmp_path):
    make_host("t4", "t4", "t4").activate()

    def work(nvml, turn):
        (tmp_path / f"started-{os.getpid()}").touch()
        started = poll(lambda: len(list(tmp_path.glob("started-*"))), lambda count: count == 3, 30)
        with turn():
            (tmp_path / "link").mkdir()
            time.sleep(0.1)
            (tmp_path / "link").rmdir()
        nvml.tell(started)

    assert reports(work, [0, 1, 2]) == [3, 3, 3]


def test_a_process_that_dies_in_its_turn_passes_the_turn_on(make_host):
    make_host("t4", "t4").activate()

    def work(nvml, turn):
        with turn():
            os._exit(1)

    assert [type(report) for report in reports(work, [0, 1])] == [Stopped, Stopped]
