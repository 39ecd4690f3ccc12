import contextlib
import subprocess

import pytest
from router.conftest import calibration, examples, fitted  # noqa: F401
from server.client import Server
from server.mock_cloud import MockCloud


@pytest.fixture
def serve(sedum_binary, tmp_path):
    """Starts servers, each with an empty store, and ends them with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **variables: stack.enter_context(
            Server(sedum_binary, tmp_path, *arguments, **variables)
        )


@pytest.fixture
def mock_cloud():
    with MockCloud() as cloud:
        yield cloud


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


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    from server.browser import start_chromium

    with start_chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


@pytest.fixture
def tab(chromium):
    from server.browser import Page

    page = Page(chromium)
    yield page
    page.close()


@pytest.fixture
def scripted(page):
    """The test file's own `page`, with the test writing the replies in place of the server."""
    page.script_replies()
    return page


def converted(sedum_binary, folder, name):
    path = folder / f"{name}.sedum"
    subprocess.run([sedum_binary, "convert", folder, "--quant", "f32", "-o", path], check=True)
    return path


@pytest.fixture(scope="session")
def tiny_embedder(sedum_binary, tmp_path_factory):
    """A model file, and its original. It does not normalise, and takes 400 tokens."""
    from support.embedders import write_embedder

    folder = tmp_path_factory.mktemp("embedder")
    original = write_embedder(folder, normalize=False)
    return converted(sedum_binary, folder, "embedder"), original


@pytest.fixture(scope="session")
def tiny_multimodal(sedum_binary, tmp_path_factory):
    """A model file, and the processor and model that it came from."""
    from support.vision_models import write_vision_model

    folder = tmp_path_factory.mktemp("multimodal")
    processor, original = write_vision_model(folder)
    return converted(sedum_binary, folder, "multimodal"), processor, original


@pytest.fixture(scope="session")
def mixed_server(sedum_binary, tiny_multimodal, tiny_model, tiny_embedder, tmp_path_factory):
    models = (tiny_multimodal[0], tiny_model, tiny_embedder[0])
    with Server(sedum_binary, tmp_path_factory.mktemp("home"), *models) as server:
        yield server
