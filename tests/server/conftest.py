import contextlib

import pytest
from server.client import Server


@pytest.fixture
def serve(sedum_binary, tmp_path):
    """Starts servers, each with an empty store, and ends them with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(Server(sedum_binary, tmp_path, *arguments))


@pytest.fixture(scope="session")
def tiny_server(sedum_binary, tiny_model, tmp_path_factory):
    options = ("--allow-host", "box.test", "--alias", "pet")
    origins = ("--allow-origin", "https://a.test", "--allow-origin", "https://b.test")
    with Server(
        sedum_binary, tmp_path_factory.mktemp("home"), tiny_model, *options, *origins
    ) as server:
        yield server


@pytest.fixture(scope="session")
def smol_server(sedum_binary, smol_model, tmp_path_factory):
    with Server(sedum_binary, tmp_path_factory.mktemp("home"), smol_model) as server:
        yield server
