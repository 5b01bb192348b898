"""The end of that life."""

from support.genv_guest import assert_other_shells_work, root, ssh, table


def test_removal_leaves_working_shells(role, alice, bob):
    assert "It has live environments" in role(genv_state="absent").output
    assert len(table(alice("nvidia-smi"))[0]) == 4
    assert alice("genv deactivate; echo ${CUDA_VISIBLE_DEVICES-unset} $PATH").split() == [
        "unset",
        ssh("alice", "bash -lc 'echo $PATH'").stdout.strip(),
    ]
    assert bob.docker("docker run --gpus all image") == ["run", "--gpus", "all", "image"]
    assert ssh("alice", "bash -lc 'type genv'", ok=False).stderr == "bash: line 1: type: genv: not found\n"
    assert_other_shells_work("none")
    root("cmp /etc/bash.bashrc /etc/bash.bashrc.site && ! grep GENV /etc/ssh/sshd_config")
    assert root("find /etc /opt /usr/local /var/lib/gpufleet -name '*genv*' -not -path '/opt/gpusim/*'") == ""
    assert root("pgrep --full 'genv-enforc[e]|monitor[.]py' || true") == ""
