import subprocess

import pytest
from cli.harness import Terminal
from cli.mock_hub import MockHub


@pytest.fixture
def hub(sedum, tiny_checkpoint):
    with MockHub(tiny_checkpoint) as server:
        sedum.environment |= {"HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": "0"}
        yield server


@pytest.fixture
def background(sedum):
    """Starts the command without waiting for it, and ends it with the test."""
    processes = []

    def start(*arguments, **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(sedum.start(*arguments, **pipes | streams))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def terminal(sedum):
    """Starts the command on a terminal, and ends it with the test."""
    terminals = []

    def start(*arguments, term="xterm"):
        sedum.environment["TERM"] = term
        terminals.append(Terminal(sedum, arguments))
        return terminals[-1]

    yield start
    for each in terminals:
        each.close()
