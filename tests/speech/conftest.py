import pytest
from speech import oracle, sound
from support import library


@pytest.fixture(scope="session")
def samples(spoken):
    return sound.read(spoken)


@pytest.fixture(scope="session", params=["whisper", "parakeet"])
def random_model(request, tmp_path_factory):
    """Transformers' model, its folder, and Sedum's files by precision."""
    folder = tmp_path_factory.mktemp(request.param)
    model = getattr(oracle, f"write_{request.param}")(folder)
    files = {quant: folder / f"{quant}.sedum" for quant in ("f32", "int8", "int4")}
    for quant, path in files.items():
        library.convert(folder, path, quant)
    return model, folder, files
