"""The models that are measured, as checkpoint folders that both engines convert."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import programs
import shapes
from workspace import ROOT, BenchError, Json, Workspace, cached, run

REAL_MODELS = ("135M", "360M", "1.7B")
# Real weights from other training runs than SmolLM2's.
GRANITE = "granite-3.1-1b-a400m"
OTHER_CHAT_MODELS = {
    GRANITE: "ibm-granite/granite-3.1-1b-a400m-instruct",
    "SmolLM3-3B": "HuggingFaceTB/SmolLM3-3B",
}
SPEECH_MODELS = {
    "whisper-tiny": "openai/whisper-tiny",
    "whisper-base": "openai/whisper-base",
    "parakeet-ctc-0.6b": "nvidia/parakeet-ctc-0.6b",
    "parakeet-tdt-0.6b-v3": "nvidia/parakeet-tdt-0.6b-v3",
}
VISION_MODEL = "SmolVLM-256M-Instruct"
EMBEDDING_MODELS = {
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
    "e5-small-v2": "intfloat/e5-small-v2",
    "paraphrase-multilingual-MiniLM-L12-v2": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    ),
}
HUB_NAMES = SPEECH_MODELS | EMBEDDING_MODELS | {VISION_MODEL: f"HuggingFaceTB/{VISION_MODEL}"}
HUB_NAMES |= OTHER_CHAT_MODELS
DEEP_PARAKEET = "parakeet-ctc-1.1b-shape"
STREAMING_SHAPE = "nemotron-streaming-0.6b-shape"
FILES = ["*.json", "*.jinja", "model.safetensors", "model-*.safetensors"]

# Random weights, with Parakeet's tokenizer. It gives a word for every row, which is three times the
# tokens of real speech.
WRITE_STREAMING = """
import shutil, sys, torch, transformers
config = transformers.NemotronAsrStreamingConfig(
    encoder_config={"num_mel_bins": 128, "scale_input": False},
    vocab_size=8193, blank_token_id=8192, max_symbols_per_step=1)
torch.manual_seed(0)
model = transformers.NemotronAsrStreamingForRNNT(config).requires_grad_(False)
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model.joint.head.bias[tokenizer.convert_tokens_to_ids("▁the")] = 100
model.half().save_pretrained(sys.argv[2])
shutil.copy(sys.argv[1] + "/tokenizer.json", sys.argv[2])
"""


def title(model: str) -> str:
    if model in HUB_NAMES:
        return model
    return f"SmolLM2-{model}" if model in REAL_MODELS else f"{shapes.TITLES[model]} shape"


def default_quant(model: str) -> str:
    """The precision that `sedum pull` gives a SmolLM2 or a speech model, from the catalogue."""
    repository = SPEECH_MODELS.get(model, "nvidia/parakeet-ctc-1.1b")  # A shape is as Parakeet.
    if model in REAL_MODELS:
        repository = f"HuggingFaceTB/SmolLM2-{model}-Instruct"
    catalogue = json.loads((ROOT / "src/store/catalogue.json").read_text())
    [entry] = [entry for entry in catalogue if entry["repository"] == repository]
    return str(entry.get("quant", "int4"))


def write_deep_parakeet(original: Path, folder: Path) -> None:
    """The 1.1B has 42 layers of the same size as the 0.6B's 24, which are repeated here."""
    config = json.loads((original / "config.json").read_text())
    config["encoder_config"]["num_hidden_layers"] = 42
    shutil.copytree(original, folder, ignore=lambda *_: ["model.safetensors"], dirs_exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    with (original / "model.safetensors").open("rb") as file:
        tensors = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        tensors.pop("__metadata__", None)
        for layer in range(24, 42):
            old, new = f"encoder.layers.{layer - 24}.", f"encoder.layers.{layer}."
            tensors |= {name.replace(old, new): tensors[name] for name in tensors if old in name}
        header, size, base = {}, 0, file.tell()
        for name, tensor in tensors.items():
            start, size = size, size + tensor["data_offsets"][1] - tensor["data_offsets"][0]
            header[name] = tensor | {"data_offsets": [start, size]}
        with (folder / "model.safetensors").open("wb") as out:
            shapes.write_header(header, out)
            for start, end in (tensor["data_offsets"] for tensor in tensors.values()):
                file.seek(base + start)
                out.write(file.read(end - start))


def checkpoint(workspace: Workspace, model: str) -> Path:
    path = workspace.folder / "models" / model
    if model in shapes.SHAPES:
        return cached(
            path, lambda folder: shapes.write_shape(model, folder, checkpoint(workspace, "135M"))
        )
    if model == DEEP_PARAKEET:
        original = checkpoint(workspace, "parakeet-ctc-0.6b")
        return cached(path, lambda folder: write_deep_parakeet(original, folder))
    if model == STREAMING_SHAPE:
        original = checkpoint(workspace, "parakeet-tdt-0.6b-v3")
        python = programs.transformers_python()
        return cached(path, lambda folder: run([python, "-c", WRITE_STREAMING, original, folder]))
    if workspace.checkpoints is None:
        name = HUB_NAMES.get(model, f"HuggingFaceTB/SmolLM2-{model}-Instruct")
        return cached(
            path,
            lambda folder: huggingface_hub.snapshot_download(
                name, local_dir=folder, allow_patterns=FILES
            ),
        )
    if not (workspace.checkpoints / model / "config.json").exists():
        raise BenchError(f"{workspace.checkpoints} has no checkpoint folder named {model}")
    return workspace.checkpoints / model


def read_config(folder: Path) -> Json:
    config: Json = json.loads((folder / "config.json").read_text())
    config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
    return config
