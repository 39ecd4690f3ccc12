"""HEIC and AVIF, through the system's decoder."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from .pictures import saved, smooth
from .test_decoding import as_pillow_sees


def encoded(image, path):
    if shutil.which("heif-enc") is None:
        pytest.skip("heif-enc is not installed")
    image.save(source := path.with_suffix(".png"))
    subprocess.run(["heif-enc", "-q", "95", source, "-o", path], check=True)
    return path.read_bytes()


def picture(mode="RGB"):
    image = smooth().resize((202, 130), Image.BICUBIC).convert(mode)
    if mode == "RGBA":
        image.putalpha(Image.linear_gradient("L").resize(image.size))
    return image


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_the_picture_is_the_one_that_was_saved_and_a_cut_file_is_refused(
    probe, tmp_path, name, mode
):
    file = encoded(picture(mode), tmp_path / name)
    expected = as_pillow_sees(saved(picture(mode), "PNG"))
    assert np.abs(probe.decode(file).astype(int) - expected).mean() < 3
    with pytest.raises(RuntimeError, match="damaged or cut short"):
        probe.decode(file[: len(file) * 3 // 4])


def test_a_photo_that_was_taken_sideways_is_upright(probe, tmp_path):
    """A phone states the turn as a property. Here one takes the place of the one for channels."""
    file = encoded(picture(), tmp_path / "a.heic")
    turned = file.replace(b"pixi\0", b"irot\3", 1)
    assert np.array_equal(probe.decode(turned), np.rot90(probe.decode(file), 3))


def test_a_system_without_a_decoder_says_so(sedum, tiny_model, tmp_path):
    (path := tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    sedum.environment["SEDUM_HEIF_LIBRARY"] = str(tmp_path / "none.so")
    assert "this system cannot decode" in sedum.fails("run", tiny_model, "Hi", "--image", path)


def test_a_phones_photo_is_read(probe):
    path = Path(os.environ.get("SEDUM_DATA_DIR", "")) / "faults" / "receipt.heic"
    if not path.exists():
        pytest.skip("SEDUM_DATA_DIR has no faults/receipt.heic")
    assert probe.decode(path.read_bytes()).std() > 10
