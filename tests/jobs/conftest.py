import shutil

import pytest
from jobs.driving import chat, end_everything, make, make_router, open_model
from server.conftest import tiny_embedder, tiny_multimodal  # noqa: F401
from support.checkpoints import HELLO


@pytest.fixture(autouse=True)
def nothing_left(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield
    end_everything()


@pytest.fixture
def model_file(endless_model, tmp_path):
    """A copy, so that it is mapped only while this test has it open."""
    return shutil.copy(endless_model, tmp_path / "model.sedum")


@pytest.fixture
def model(model_file):
    return open_model(model_file)


@pytest.fixture
def session(model):
    return make("session.create", model=model)


@pytest.fixture
def embedder(tiny_embedder):  # noqa: F811
    return open_model(tiny_embedder[0])


@pytest.fixture(scope="session")
def speech_file(tmp_path_factory):
    from speech.oracle import write_whisper
    from support.library import convert

    folder = tmp_path_factory.mktemp("whisper")
    write_whisper(folder)
    return convert(folder, folder / "model.sedum")


@pytest.fixture
def hand_off(session, tmp_path):
    """Starts a reply from a cloud that the test plays, at whatever pace it likes."""

    def start(wake_ups=None, batch=0, **options):
        router = make_router(tmp_path, timeout_seconds=600, **options)
        request = {"messages": HELLO, "route": "cloud", "max_tokens": 1000}
        return chat(session, request, router=router, wake_ups=wake_ups, batch=batch)

    return start
