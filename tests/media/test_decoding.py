"""Decoded pixels, against Pillow."""

import base64
import hashlib
import io
import os
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from .pictures import noise, saved, smooth

# JPEG leaves the rounding of its transform, its chroma and its colours to the decoder.
JPEG_LEVELS = 4


def as_pillow_sees(file):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image).convert("RGB"))


def difference(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(int) - theirs).max()


def png(width, height, depth, colour_type, rows):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + zlib.crc32(name + body).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def ycck():
    """Pillow writes only CMYK, but the same planes are YCCK once the Adobe marker says so."""
    file = bytearray(saved(cmyk(), "JPEG"))
    file[file.index(b"Adobe") + 11] = 2
    return bytes(file)


def cmyk():
    return Image.merge("CMYK", [*smooth().split(), smooth().getchannel(2).rotate(180)])


def animation(kind, first, **options):
    return saved(first, kind, save_all=True, append_images=[first.rotate(180)], **options)


PALETTE = noise(61, 43).quantize(16)
FILES = {
    "jpeg": (saved(smooth(), "JPEG"), JPEG_LEVELS),
    "jpeg-444": (saved(noise(61, 43), "JPEG", subsampling=0), JPEG_LEVELS),
    "jpeg-422": (saved(smooth(), "JPEG", subsampling=1), JPEG_LEVELS),
    "jpeg-restarts": (saved(smooth(), "JPEG", restart_marker_blocks=2), JPEG_LEVELS),
    "jpeg-progressive": (saved(smooth(), "JPEG", progressive=True), JPEG_LEVELS),
    "jpeg-grey": (saved(smooth().convert("L"), "JPEG"), 1),
    "jpeg-grey-progressive": (saved(smooth().convert("L"), "JPEG", progressive=True), 1),
    "jpeg-rgb": (saved(smooth(), "JPEG", keep_rgb=True), 1),
    "jpeg-cmyk": (saved(cmyk(), "JPEG"), JPEG_LEVELS),
    "jpeg-ycck": (ycck(), JPEG_LEVELS),
    "jpeg-with-a-second-image": (animation("MPO", smooth()), JPEG_LEVELS),
    "jpeg-stray-bytes": (
        saved(smooth(), "JPEG").replace(b"\xff\xdb", b"1234\xff\xdb"),
        JPEG_LEVELS,
    ),
    "png": (saved(noise(61, 43), "PNG"), 0),
    "png-alpha": (saved(noise(61, 43, 4), "PNG"), 0),
    "png-grey": (saved(smooth().convert("L"), "PNG"), 0),
    "png-grey-alpha": (saved(noise(61, 43, 2), "PNG"), 0),
    "png-one-bit": (saved(smooth().convert("1"), "PNG"), 0),
    "png-palette": (saved(PALETTE, "PNG"), 0),
    "png-palette-trns": (saved(PALETTE, "PNG", transparency=bytes(range(0, 256, 16))), 0),
    "png-rgb-trns": (saved(smooth(), "PNG", transparency=smooth().getpixel((5, 5))), 0),
    "png-animated": (animation("PNG", smooth()), 0),
    "webp-lossy": (saved(smooth(), "WEBP"), 0),
    "webp-lossy-alpha": (saved(noise(61, 43, 4), "WEBP"), 0),
    "webp-lossless": (saved(noise(61, 43, 4), "WEBP", lossless=True), 0),
    "webp-animated": (animation("WEBP", smooth(), lossless=True), 0),
    "gif": (saved(PALETTE, "GIF"), 0),
    "gif-transparent": (saved(PALETTE, "GIF", transparency=3), 0),
    "gif-animated": (animation("GIF", PALETTE), 0),
    "ppm": (saved(noise(61, 43), "PPM"), 0),
}


@pytest.mark.parametrize("name", FILES)
def test_pixels_match(probe, name):
    file, levels = FILES[name]
    assert difference(probe.decode(file), as_pillow_sees(file)) <= levels


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_every_orientation_comes_upright(probe, kind):
    for orientation in range(10):
        exif = Image.Exif()
        exif[0x0112] = orientation
        file = saved(smooth(), kind, exif=exif)
        assert difference(probe.decode(file), as_pillow_sees(file)) <= JPEG_LEVELS, orientation


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF"])
def test_slivers_and_single_pixels_decode(probe, kind):
    for size in [(1, 1), (400, 9), (1, 9000), (9000, 1)]:
        file = saved(Image.new("RGB", size, "teal"), kind)
        assert difference(probe.decode(file), as_pillow_sees(file)) <= JPEG_LEVELS, size


@pytest.mark.parametrize("colour_type, channels", [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bits_are_scaled_not_clipped(probe, colour_type, channels):
    """Pillow clips them, so it is no oracle here."""
    samples = np.random.default_rng(1).integers(0, 65536, (5, 300, channels))
    file = png(300, 5, 16, colour_type, [row.astype(">u2").tobytes() for row in samples])
    shares = samples / 65535
    colours, alpha = (shares, 1) if channels % 2 else (shares[..., :-1], shares[..., -1:])
    expected = np.broadcast_to(np.rint(255 * (colours * alpha + 1 - alpha)), (5, 300, 3))
    assert difference(probe.decode(file), expected) == 0


def test_photos_match(probe):
    photos = sorted(Path(os.environ.get("SEDUM_DATA_DIR", "absent"), "images").glob("*.[jp][pn]g"))
    if not photos:
        pytest.skip("SEDUM_DATA_DIR has no images/")
    for photo in photos:
        file = photo.read_bytes()
        assert difference(probe.decode(file), as_pillow_sees(file)) <= JPEG_LEVELS, photo.name


@pytest.mark.parametrize(
    "name", ["jpeg", "jpeg-progressive", "png", "webp-lossy", "webp-lossless", "gif", "ppm"]
)
def test_a_file_that_is_cut_short_never_gives_wrong_pixels(probe, name):
    file = FILES[name][0]
    whole = probe.decode(file)
    for size in [*range(12, len(file), len(file) // 100), *range(len(file) - 20, len(file))]:
        try:
            assert np.array_equal(probe.decode(file[:size]), whole), size
        except RuntimeError as error:
            assert "damaged or cut short" in str(error), size


def test_damage_is_an_error_or_an_image(probe):
    generator = random.Random(1)
    refused = 0
    for file, _ in FILES.values():
        for _ in range(20):
            damaged = bytearray(file)
            damaged[generator.randrange(len(file))] ^= generator.randrange(1, 256)
            try:
                assert probe.decode(damaged).size > 0
            except RuntimeError as error:
                assert "image" in str(error) and "\n" not in str(error)
                refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    "file, words",
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC image is damaged"),
        (b"\0\0\0\x1cftypavif\0\0\0\0avifmif1", "AVIF image is damaged"),
        (saved(smooth(), "TIFF"), "is TIFF"),
        (saved(smooth(), "BMP"), "is BMP"),
        (saved(smooth(), "PDF"), "is PDF"),
        (b"<?xml version='1.0'?>\n<svg/>", "is SVG"),
        (b"hello", "not a JPEG, PNG, WebP, GIF, HEIC or AVIF"),
        (b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named(probe, file, words):
    with pytest.raises(RuntimeError, match=words):
        probe.open(file)


def test_the_limits_are_checked_from_the_header(probe):
    assert probe.open(png(16320, 12240, 8, 2, []))["width"] == 16320
    jpeg = bytearray(saved(smooth(), "JPEG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 20000, 20000)
    gif = bytearray(saved(PALETTE, "GIF"))
    struct.pack_into("<HH", gif, 6, 20000, 20000)
    for file in [png(20000, 20000, 8, 2, []), png(1, 70000, 8, 2, []), jpeg, gif]:
        with pytest.raises(RuntimeError, match="past the limit of 300 million pixels or 65535"):
            probe.open(file)


def test_a_data_url_is_known_by_its_bytes(probe):
    file = FILES["webp-lossy"][0] + b"\0"
    encoded = base64.b64encode(file).decode()
    for text in [encoded, encoded.rstrip("="), base64.encodebytes(file).decode()]:
        image = probe.ask(url=f"data:image/png;base64,{text}")
        assert image["url"] == f"sedum-image:{hashlib.sha256(file).hexdigest()}"


def test_other_urls_are_refused(probe, tmp_path):
    path = tmp_path / "own.png"
    path.write_bytes(FILES["png"][0])
    for url, words in [
        (str(path), "reads no path"),
        (path.as_uri(), "reads no path"),
        ("data:image/png,abc", "must be of the form"),
        ("data:image/png;base64,a*c=", "not valid base64"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            probe.ask(url=url)


@pytest.mark.parametrize(
    "kind, options",
    [("JPEG", {}), ("PNG", {}), ("JPEG", {"progressive": True, "subsampling": 0})],
)
def test_only_a_progressive_file_is_held_whole(probe, kind, options):
    probe.open(saved(smooth(500, 4000), kind, **options))
    memory = probe.ask(decode=True, out=str(probe.folder / "out"))
    assert 0 < memory["held"] <= memory["reserved"]
    assert (memory["reserved"] > 500 * 4000) == ("progressive" in options)
