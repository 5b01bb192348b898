#!/opt/gpufleet/genv/current/bin/python -IS
"""Written by the gpufleet.nvidia.genv role. genv's nvidia-smi shim runs this, and this runs the real nvidia-smi.

The shim stops reading when its child ends, and so loses output. It also puts --id before `topo` and its like.
"""

from __future__ import annotations

import fcntl
import os
import select
import shutil
import signal
import stat
import sys
import termios

STDOUT = 1


def real_program() -> str:
    own = os.path.dirname(os.path.realpath(__file__))
    folders = [os.path.realpath(folder) for folder in os.get_exec_path()]
    others = [folder for folder in folders if folder != own and not folder.endswith("/genv/shims")]
    return shutil.which("nvidia-smi", path=os.pathsep.join(others)) or sys.exit("nvidia-smi: command not found")


def send(data: bytes) -> None:
    """Returns once the reader has taken the data, or is gone."""
    while data:
        data = data[os.write(STDOUT, data) :]
    broken = select.poll()
    broken.register(STDOUT, select.POLLERR)
    while any(fcntl.ioctl(STDOUT, termios.FIONREAD, bytes(4))) and not broken.poll(1):
        pass


def main(arguments: list[str]) -> int:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    if len(arguments) > 1 and arguments[0].startswith("--id=") and not arguments[1].startswith("-"):
        arguments = arguments[1:]
    command = [real_program(), *arguments]
    if not stat.S_ISFIFO(os.fstat(STDOUT).st_mode):
        os.execv(command[0], command)
    reader, writer = os.pipe()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writer, STDOUT)])
    os.close(writer)
    while chunk := os.read(reader, 1 << 16):
        # The shim comes back for the last byte only when it has dealt with every line before it.
        send(chunk[:-1])
        send(chunk[-1:])
    status = os.waitpid(child, 0)[1]
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
