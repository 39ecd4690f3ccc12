import gc

import pytest
from accelerators import device
from speech import sound


@pytest.fixture(autouse=True, scope="session")
def needs_a_device():
    if not device.BACKEND:
        pytest.skip("no accelerator is set up; run `scripts/test vulkan npu`")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEDUM_HOME", str(tmp_path / "store 模型"))


@pytest.fixture(autouse=True)
def validated(tmp_path, monkeypatch):
    """Vulkan's shim then turns on the validation layers, and writes here what they say."""
    complaints = tmp_path / "validation.txt"
    complaints.touch()
    monkeypatch.setenv("SEDUM_TEST_VALIDATION", str(complaints))
    yield complaints
    gc.collect()
    losses, device.UNEXPECTED_LOSSES[:] = device.UNEXPECTED_LOSSES[:], []
    assert not complaints.read_text()[:3000] and not losses


@pytest.fixture(scope="session")
def samples(spoken):
    return sound.read(spoken)


@pytest.fixture
def agrees(request):
    """Holds values to the tolerance for their precision, and shows how near they came."""

    def check(actual, expected, quant):
        error = device.error(actual, expected)
        print(f"\n{request.node.name}: error {error:.2g} of {device.tolerance(quant)} at {quant}")
        assert error < device.tolerance(quant)

    return check
