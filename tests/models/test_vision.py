"""Vision models against Transformers."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from support.downloads import download_all
from support.library import LOGPROBS, Model, SedumError, Session, convert
from support.vision_models import VISION_MODELS, message, picture, sound, write_vision_model

PHOTOS = Path(os.environ.get("SEDUM_DATA_DIR", "/nonexistent")) / "images"
STEPS = 4
TEMPLATE_TYPES = {"text": "text", "image_url": "image", "input_audio": "audio"}


def conversation():
    """Long enough that steps end inside tiles, and that images leave a sliding window."""
    return [
        ("user", ["look: ", picture(150, 90), "and " * 30, picture(21, 37, 1), "what is it?"]),
        ("assistant", ["a fox"]),
        ("user", [picture(64, 200, 2), picture(40, 40, 3), picture(150, 90), "and these?"]),
    ]


def inputs_for(processor, turns):
    messages = [message(*parts, role=role) for role, parts in turns]
    for each in messages:
        for part in each["content"]:
            part["type"] = TEMPLATE_TYPES[part["type"]]
    text = processor.apply_chat_template(messages, add_generation_prompt=True)
    given = [part for _, parts in turns for part in parts]
    media = {}
    if images := [part for part in given if isinstance(part, Image.Image)]:
        media["images"] = [images]
    if sounds := [part for part in given if isinstance(part, np.ndarray)]:
        media["audio"] = sounds
    return processor(text=[text], **media, return_tensors="pt", add_special_tokens=False)


def greedy_logprobs(oracle, inputs):
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    with torch.no_grad():
        out = oracle.generate(**inputs, max_new_tokens=STEPS, eos_token_id=None, **options)
    return torch.cat(out.logits).log_softmax(-1).numpy()


def errors(model, turns, expected):
    """The errors in the log-probabilities of the 64 likeliest tokens, at each step."""
    messages = [message(*parts, role=role) for role, parts in turns]
    options = {"top_logprobs": 64, "ignore_eos": True, "temperature": 0}
    reply = Session(model).start(messages=messages, max_tokens=len(expected), **options)
    steps = [event["top_logprobs"] for kind, event in reply.events() if kind == LOGPROBS]
    rows = zip(steps, expected, strict=True)
    return np.array([[rival["logprob"] - row[rival["id"]] for rival in step] for step, row in rows])


def conversation_with_sound():
    """The lengths end at each place within a token's four frames."""
    return [
        ("user", [sound(1.3), "and ", picture(50, 30), sound(0.052, 1), "what is said?"]),
        ("assistant", ["a fox"]),
        ("user", [sound(2.3712, 2), sound(0.241, 3), "and here?"]),
    ]


@pytest.mark.parametrize(
    ("family", "turns"),
    [pytest.param(family, conversation(), id=family) for family in VISION_MODELS]
    + [pytest.param("gemma4", conversation_with_sound(), id="gemma4 with sound")],
)
def test_each_family_matches_at_each_precision(family, turns, tmp_path):
    processor, oracle = write_vision_model(tmp_path, family)
    inputs = inputs_for(processor, turns)
    expected = greedy_logprobs(oracle, inputs)

    exact = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    rendered = Model(exact).render(messages=[message(*parts, role=role) for role, parts in turns])
    assert rendered["tokens"] == inputs["input_ids"][0].tolist()
    for backend in ("reference", "cpu"):
        assert abs(errors(Model(exact, backend), turns, expected)).max() < 2e-4
    for quant, cache, most in (("int8", "int8", 0.05), ("int4", "int16", 0.5)):
        model = Model(convert(tmp_path, tmp_path / "rough.sedum", quant, cache))
        assert 1e-4 < errors(model, turns, expected[:1]).std() < most


@pytest.fixture(scope="module")
def smolvlm():
    return download_all("HuggingFaceTB/SmolVLM-256M-Instruct")


@pytest.mark.large
def test_smolvlm_matches_on_real_weights(smolvlm, tmp_path):
    processor = transformers.AutoProcessor.from_pretrained(smolvlm)
    oracle = transformers.AutoModelForImageTextToText.from_pretrained(smolvlm, dtype=torch.float32)
    turns = [("user", [picture(800, 190), "Which colours are these?"])]
    expected = greedy_logprobs(oracle, inputs_for(processor, turns))
    model = Model(convert(smolvlm, tmp_path / "f32.sedum", "f32"))
    assert abs(errors(model, turns, expected)).max() < 2e-3


@pytest.fixture(scope="module")
def default_smolvlm(smolvlm, tmp_path_factory):
    return Model(convert(smolvlm, tmp_path_factory.mktemp("smolvlm") / "model.sedum"))


@pytest.mark.large
@pytest.mark.skipif(not PHOTOS.exists(), reason="SEDUM_DATA_DIR has no images")
@pytest.mark.parametrize(
    ("photo", "word"),
    [
        ("chelsea.png", "cat"),
        ("coffee.png", "coffee"),
        ("astronaut.png", "astronaut"),
        ("exif/Landscape_6.jpg", "waterfall"),
    ],
)
def test_smolvlm_describes_photos(default_smolvlm, photo, word):
    asked = message((PHOTOS / photo).read_bytes(), "Describe this image.")
    answer = Session(default_smolvlm).generate(messages=[asked], temperature=0, max_tokens=60)
    print(answer["text"])
    assert word in answer["text"].lower()


def test_a_processor_that_is_not_implemented_is_refused_before_converting(tmp_path):
    write_vision_model(tmp_path)
    path = tmp_path / "processor_config.json"
    settings = json.loads(path.read_text())
    settings["image_processor"]["resample"] = 0
    path.write_text(json.dumps(settings))
    with pytest.raises(SedumError, match="resample"):
        convert(tmp_path, tmp_path / "model.sedum")


def test_more_bits_go_to_the_decoder(tmp_path):
    write_vision_model(tmp_path, "gemma3")
    plain = convert(tmp_path, tmp_path / "plain.sedum")
    richer = convert(tmp_path, tmp_path / "richer.sedum", bits=32)
    assert richer.stat().st_size > plain.stat().st_size
    assert Model(richer).describe()["takes_images"]


@pytest.mark.parametrize(
    ("family", "stripped", "sees"),
    [("qwen3_5", "visual", False), ("gemma4", "vision", False), ("gemma4", "audio", True)],
)
def test_a_fine_tune_that_lacks_a_tower_still_converts(family, stripped, sees, tmp_path):
    write_vision_model(tmp_path, family)
    expected = Model(convert(tmp_path, tmp_path / "whole.sedum", "f32")).logits([5, 6, 7])
    tensors = load_file(tmp_path / "model.safetensors")
    kept = {name: tensor for name, tensor in tensors.items() if stripped not in name}
    save_file(kept, tmp_path / "model.safetensors")
    model = Model(convert(tmp_path, tmp_path / "less.sedum", "f32"))
    assert (model.describe()["takes_images"], model.describe()["takes_sound"]) == (sees, False)
    assert np.array_equal(model.logits([5, 6, 7]), expected)


@pytest.mark.parametrize("family", ["gemma4", "qwen3_5"])
def test_a_text_config_passes_over_the_towers_weights(family, tmp_path):
    write_vision_model(tmp_path, family)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config["text_config"]))
    assert not Model(convert(tmp_path, tmp_path / "text.sedum")).describe()["takes_images"]
