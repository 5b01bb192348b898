"""The demo's guard. tests/integration/packaging runs the whole demo, from an installed collection."""

from support.ansible import run_playbook


def test_the_demo_stops_before_a_python_that_is_not_its_own(make_host, tmp_path):
    stranger = make_host("h100", "h100")
    variables = {"gpufleet_demo_dir": str(tmp_path), "ansible_python_interpreter": stranger.python}
    run = run_playbook(tmp_path, "gpufleet.nvidia.demo", variables=variables, ok=False)
    assert "does not show the simulated GPUs" in run.output
    assert stranger.writes() == []
