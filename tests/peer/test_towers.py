"""A GGUF file with its companion, both from llama.cpp's converter, against Transformers."""

import os
import shutil

import gguf
import numpy as np
import pytest
import transformers
from cli.mock_hub import MockHub
from models.test_vision import errors, greedy_logprobs, inputs_for
from peer.test_llama_cpp import converted, workspace  # noqa: F401
from safetensors.torch import load_file, save_file
from support.checkpoints import FULL, SLIDING
from support.downloads import download_all
from support.library import Model, convert
from support.vision_models import picture, sound, write_vision_model

# Without the features that GGUF cannot state, or that llama.cpp leaves out.
PORTABLE = {
    "smolvlm": {"architectures": ["LlamaForCausalLM"]},
    "lfm2_vl": {"architectures": ["Lfm2ForCausalLM"], "conv_bias": False},
    "gemma3": {
        "num_hidden_layers": 6,
        "layer_types": [SLIDING] * 5 + [FULL],
        "query_pre_attn_scalar": 32,
    },
    "gemma4": {},
    "qwen3_5": {"max_position_embeddings": 4096},
}


def name_as_published(folder):
    """Transformers has since dropped a part of SigLIP's names, which llama.cpp goes by."""
    tensors = load_file(folder / "model.safetensors")
    if not any(".vision_model." in name for name in tensors):
        tensors = {
            name.replace("vision_tower.", "vision_tower.vision_model."): tensor
            for name, tensor in tensors.items()
        }
    save_file(tensors, folder / "model.safetensors")


def write_pair(space, folder, family):
    processor, oracle = write_vision_model(folder, family, PORTABLE[family], as_published=True)
    if family in ("gemma3", "lfm2_vl"):
        name_as_published(folder)
    converted(space, folder, "--mmproj").rename(folder / "mmproj-f32.gguf")
    return processor, oracle, converted(space, folder, *["--no-mtp"] * (family == "qwen3_5"))


@pytest.mark.parametrize("family", PORTABLE)
def test_each_family_sees_as_its_checkpoint_does(workspace, family, tmp_path):  # noqa: F811
    processor, oracle, source = write_pair(workspace, tmp_path, family)
    parts = ["look: ", picture(150, 90), "and ", picture(21, 37, 1), "what is it?"]
    turns = [("user", [sound(0.7)] * (family == "gemma4") + parts)]
    expected = greedy_logprobs(oracle, inputs_for(processor, turns))
    exact = Model(convert(source, tmp_path / "f32.sedum", "f32"))
    # The converter cuts Gemma's unused tokens, which lifts all others alike. It also rounds Gemma
    # 3's projector to f16.
    spread = np.ptp(errors(exact, turns, expected[:1]))
    assert spread < (5e-3 if family == "gemma3" else 1e-3)
    kept = Model(convert(source, tmp_path / "kept.sedum"))
    assert errors(kept, turns, expected[:1]).std() < 0.01


def test_smolvlm_imports_on_real_weights(workspace, tmp_path):  # noqa: F811
    folder = shutil.copytree(download_all("HuggingFaceTB/SmolVLM-256M-Instruct"), tmp_path / "m")
    real = ("--outtype", "f16")
    converted(workspace, folder, "--mmproj", *real, is_tiny=False).rename(folder / "mmproj.gguf")
    model = Model(convert(converted(workspace, folder, *real, is_tiny=False), folder / "m.sedum"))
    processor = transformers.AutoProcessor.from_pretrained(folder)
    oracle = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
    turns = [("user", [picture(800, 190), "Which colours are these?"])]
    expected = greedy_logprobs(oracle, inputs_for(processor, turns))
    assert abs(errors(model, turns, expected)).max() < 0.05


def rewrite(source, destination, rename=str, **keys):
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(destination, "clip")
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            writer.add_key_value(key, keys.get(key, field.contents()), *field.types)
    for tensor in reader.tensors:
        writer.add_tensor(rename(tensor.name), tensor.data.copy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_only_a_models_own_companion_is_taken(workspace, sedum, tmp_path):  # noqa: F811
    processor, oracle, source = write_pair(workspace, tmp_path / "made", "smolvlm")
    own = source.with_name("mmproj-f32.gguf")
    source = shutil.copy(source, tmp_path / "model.gguf")

    def pulled(note):
        done = sedum.run("pull", source, "--quant", "f32")
        assert note in done.stderr.decode()
        return Model(done.stdout.decode().strip())

    assert not pulled("").describe()["takes_images"]
    rewrite(own, tmp_path / "mmproj-a-f16.gguf", **{"general.name": "Another"})
    assert not pulled("for another model").describe()["takes_images"]
    (tmp_path / "mmproj-b-f16.gguf").write_bytes(own.read_bytes()[:-5000])
    assert not pulled("truncated").describe()["takes_images"]
    (tmp_path / "mmproj-gone.gguf").symlink_to("nowhere")
    assert not pulled("cannot open").describe()["takes_images"]
    rewrite(
        own,
        tmp_path / "mmproj-base-f16.gguf",
        **{"general.name": "Ma", "clip.vision.block_count": 1},
    )
    assert pulled("names a related model").describe()["takes_images"]

    # Older files have these names the wrong way round.
    swap = {"ffn_up": "ffn_down", "ffn_down": "ffn_up"}
    rewrite(
        own,
        tmp_path / "mmproj-c.gguf",
        lambda name: ".".join(swap.get(part, part) for part in name.split(".")),
    )
    os.utime(tmp_path / "mmproj-c.gguf", (0, 0))
    turns = [("user", [picture(50, 30), "what?"])]
    expected = greedy_logprobs(oracle, inputs_for(processor, turns))
    assert abs(errors(pulled(""), turns, expected)).max() < 1e-3


@pytest.mark.parametrize("name", ["Made", "Another"])
def test_the_hub_gives_a_companion_only_if_it_fits(workspace, sedum, name, tmp_path):  # noqa: F811
    source = write_pair(workspace, tmp_path / "made", "smolvlm")[2]
    (tmp_path / "hub").mkdir()
    towers = tmp_path / "hub/mmproj-f16.gguf"
    rewrite(source.with_name("mmproj-f32.gguf"), towers, **{"general.name": name})
    # Only a file of over a megabyte is judged by its header.
    for given, path in ((source, tmp_path / "hub/tiny-Q4_0.gguf"), (towers, towers)):
        path.write_bytes(given.read_bytes() + bytes(3 << 20))
    with MockHub(tmp_path / "hub") as hub:
        sedum.environment |= {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
        assert sedum.json("info", "owner/tiny:Q4_0")["model"]["takes_images"] == (name == "Made")
        assert sum("mmproj" in path for path, _ in hub.requests) == (2 if name == "Made" else 1)
