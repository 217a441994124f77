"""The real launchers, on CPU ranks bound to 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.helpers import ROOT

BIN = Path(sys.executable).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def launcher(name, ranks=2):
    port = free_port()
    return {
        "deepspeed": [BIN / name, "--num_accelerators", ranks, "--master_addr", "127.0.0.1", "--master_port", port],
        "torchrun": [BIN / name, "--nproc_per_node", ranks, "--master_addr", "127.0.0.1", "--master_port", port],
        "accelerate": [BIN / name, "launch", "--multi_gpu", "--num_processes", ranks, "--main_process_port", port],
    }[name]


@contextmanager
def started(command, log):
    """Ends by killing the whole process group: killing a launcher alone leaves its ranks alive."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    with log.open("w") as file:
        options = {"stdout": file, "stderr": file, "env": environment, "cwd": ROOT, "start_new_session": True}
        process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(command, log, code=0):
    with started(command, log) as process:
        assert process.wait(timeout=900) == code, log.read_text()[-6000:]
    return log.read_text()
