"""Pixel values and prompts, against Transformers' processors with their default back end."""

import io
import random

import numpy as np
import pytest
import transformers
from PIL import Image, ImageOps
from tokenizers import Tokenizer, models

from .pictures import noise, saved

SIZES = [
    (1, 1),
    (400, 9),
    (9, 400),
    (32, 32),
    (33, 17),
    (64, 48),
    (100, 100),
    (97, 301),
    (640, 427),
]
GEMMA_TOKENS = {
    "boi_token": "<start_of_image>",
    "eoi_token": "<end_of_image>",
    "image_token": "<image_soft_token>",
}
# Transformers' defaults, and then small versions of them.
VISIONS = {
    "idefics3": {"patch": 14, "merged": 2, "side": 26},
    "lfm2_vl": {"patch": 16, "merged": 2, "most_patches": 1024},
    "gemma3": {"patch": 14, "merged": 1, "side": 16},
}
SMALL_VISION = {"patch": 4, "merged": 2, "side": 8}
SMALL_LFM2_VISION = {"patch": 4, "merged": 2, "most_patches": 256}
IDEFICS3 = {
    "size": {"longest_edge": 128},
    "max_image_size": {"longest_edge": 32},
    "image_seq_len": 16,
}
LFM2 = {"encoder_patch_size": 4, "tile_size": 64, "min_image_tokens": 4, "max_image_tokens": 32}
GEMMA3 = {"size": {"height": 32, "width": 32}, "image_seq_length": 16}
PANNING = {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 8}
COLOURS = {"image_mean": [0.48, 0.45, 0.41], "image_std": [0.27, 0.26, 0.28], "resample": 3}
CASES = {
    "idefics3": ("idefics3", IDEFICS3, SMALL_VISION),
    "idefics3-odd-edge": ("idefics3", IDEFICS3 | {"size": {"longest_edge": 75}}, SMALL_VISION),
    "idefics3-one-tile": ("idefics3", IDEFICS3 | {"size": {"longest_edge": 20}}, SMALL_VISION),
    "idefics3-unsplit": ("idefics3", IDEFICS3 | {"do_image_splitting": False}, SMALL_VISION),
    "smolvlm-spare-pixels": (
        "smolvlm",
        IDEFICS3 | COLOURS | {"max_image_size": {"longest_edge": 35}},
        SMALL_VISION,
    ),
    "lfm2": ("lfm2_vl", LFM2, SMALL_LFM2_VISION),
    "lfm2-plain": (
        "lfm2_vl",
        LFM2 | COLOURS | {"use_thumbnail": False, "use_image_special_tokens": False},
        SMALL_LFM2_VISION,
    ),
    "lfm2-unsplit": ("lfm2_vl", LFM2 | {"do_image_splitting": False}, SMALL_LFM2_VISION),
    "gemma3": ("gemma3", GEMMA3 | {"do_normalize": False}, SMALL_VISION),
    "gemma3-panning": ("gemma3", GEMMA3 | PANNING | {"do_rescale": False}, SMALL_VISION),
}


def reference(family, settings):
    """Gives a function from an image to the processor's tiles, in patches, and its prompt."""
    settings = dict(settings)
    run = {key: settings.pop(key) for key in [*settings] if key.startswith("image_seq_len")}
    # The processors override what these say in a checkpoint, and take them with each call.
    options = {
        key: settings.pop(key) for key in [*settings] if "pan_and" in key or "special" in key
    }
    names = GEMMA_TOKENS if family == "gemma3" else {"image_token": "<image>"}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE({chr(code): code for code in range(128)}, [])),
        extra_special_tokens=names,
    )
    name = {"idefics3": "Idefics3", "smolvlm": "SmolVLM", "lfm2_vl": "Lfm2Vl", "gemma3": "Gemma3"}
    parts = [getattr(transformers, f"{name[family]}ImageProcessor")(**settings), tokenizer]
    if family == "smolvlm":
        parts.append(transformers.SmolVLMVideoProcessor())
    processor = getattr(transformers, f"{name[family]}Processor")(*parts, **run)

    def process(image, placeholder, patch):
        out = processor(images=[[image]], text=[placeholder], return_tensors="pt", **options)
        ids = out["input_ids"][0].tolist()
        prompt = "".join(tokenizer.convert_ids_to_tokens(ids))
        pixels = out["pixel_values"]
        if family == "lfm2_vl":
            grids = out["spatial_shapes"].tolist()
            tiles = [tile[: h * w] for tile, (h, w) in zip(pixels, grids, strict=True)]
            return grids, tiles, prompt
        tiles = pixels.flatten(0, -4).unfold(2, patch, patch).unfold(3, patch, patch)
        return [list(tiles.shape[2:4])] * len(tiles), tiles.permute(0, 2, 3, 1, 4, 5), prompt

    return process


def assert_matches(probe, family, settings, vision, sizes):
    words = probe.ask(tiling=family, processor=settings, vision=vision)
    process = reference(family, settings)
    for size in sizes:
        image = noise(*size)
        grids, tiles, prompt = process(image, words["placeholder"], vision["patch"])
        layout = probe.ask(lay_out=size)
        assert layout["tiles"] == grids, size

        first, *others = layout["markup"].split(words["image_token"])
        runs = [words["image_token"] * (h * w // vision["merged"] ** 2) for h, w in grids]
        assert first + "".join(map(str.__add__, runs, others)) == prompt, size
        expected = np.concatenate([tile.flatten() for tile in tiles])
        assert np.array_equal(probe.cut(saved(image, "PPM")), expected), size


@pytest.mark.parametrize("case", CASES)
def test_small_processors_match_exactly(probe, case):
    generator = random.Random(case)
    sizes = [(generator.randint(8, 260), generator.randint(8, 260)) for _ in range(40)]
    assert_matches(probe, *CASES[case], SIZES + sizes)


@pytest.mark.parametrize("family", VISIONS)
def test_default_processors_match_exactly(probe, family):
    sizes = [(1, 1), (400, 9), (640, 480), (1170, 2532)]
    assert_matches(probe, family, {}, VISIONS[family], sizes)


def test_an_edge_past_4096_is_brought_back(probe):
    settings = {"size": {"longest_edge": 5000}}
    assert_matches(probe, "idefics3", settings, VISIONS["idefics3"], [(900, 50), (7, 3000)])


@pytest.mark.parametrize("family", VISIONS)
def test_the_longest_slivers_fit_the_tower(probe, family):
    vision = VISIONS[family]
    probe.ask(tiling=family, processor={}, vision=vision)
    for size in [(65535, 1), (1, 65535), (60000, 20)]:
        patches = [height * width for height, width in probe.ask(lay_out=size)["tiles"]]
        assert min(patches) > 0 and max(patches) <= vision.get("most_patches", 26 * 26)
        floats = probe.cut(saved(noise(*size), "PPM")).size
        assert floats == sum(patches) * 3 * vision["patch"] ** 2


@pytest.mark.parametrize(
    "family, settings, words",
    [
        ("idefics3", {"resample": 0}, "resample must be"),
        ("idefics3", {"do_resize": False}, "do_resize must be true"),
        (
            "idefics3",
            {"size": {"height": 9, "width": 9}},
            "size must be an object with longest_edge",
        ),
        ("idefics3", {"size": {"longest_edge": 10**9}}, "size.longest_edge must be a whole number"),
        ("idefics3", {"max_image_size": {"longest_edge": 512}}, "tiles of 36x36 patches"),
        ("idefics3", {"image_seq_len": 64}, "is 64, but the vision tower has 169"),
        ("lfm2_vl", {"tile_size": 1024}, "tiles of 64x64 patches"),
        ("lfm2_vl", {"max_image_tokens": 257}, "max_image_tokens allows"),
        ("lfm2_vl", {"min_tiles": 11}, "min_tiles exceeds"),
        ("lfm2_vl", {"downsample_factor": 0}, "downsample_factor must be a whole number"),
        ("gemma3", {"image_std": [1, 0, 1]}, "finite"),
        ("gemma3", {"image_mean": [1, 1]}, "list of three"),
        ("gemma3", {"do_pan_and_scan": "yes"}, "true or false"),
        ("gemma3", [], "must be an object"),
        ("llava", {}, 'model type "llava"'),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(probe, family, settings, words):
    with pytest.raises(RuntimeError, match=words):
        probe.ask(tiling=family, processor=settings, vision=VISIONS.get(family, SMALL_VISION))


@pytest.mark.parametrize("name", ["idefics3", "lfm2", "gemma3-panning"])
def test_a_rotated_file_is_cut_as_its_upright_picture_is(probe, name):
    family, settings, vision = CASES[name]
    probe.ask(tiling=family, processor=settings, vision=vision)
    for size in [(301, 97), (17, 33), (128, 50), (2, 1)]:
        for orientation in range(2, 9):
            exif = Image.Exif()
            exif[0x0112] = orientation
            file = saved(noise(*size), "PNG", exif=exif)
            upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
            expected = probe.cut(saved(upright, "PPM"))
            assert np.array_equal(probe.cut(file), expected), (size, orientation)
