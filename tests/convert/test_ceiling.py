"""Converting under a memory ceiling, measured by the kernel's own peak."""

import json
import os
import shutil
from pathlib import Path

import peft
import pytest
import torch
from cli.harness import named_ceiling
from cli.mock_hub import MockHub
from speech import oracle
from support.checkpoints import FAMILIES, write_checkpoint
from support.embedders import write_embedder
from support.gguf_files import PIECES, Type, add_pieces, random_tensors, write_gguf
from support.vision_models import write_vision_model


def run_within(sedum, mebibytes, *arguments):
    result = sedum.within(mebibytes, *arguments)
    assert result.returncode == 0, result.stderr


def least_ceiling(sedum, *arguments, given="1M"):
    return named_ceiling(sedum.fails(*arguments, "--memory", given))


def chat(name, *options, **config):
    def write(folder):
        write_checkpoint(folder, **FAMILIES[name] | config)
        return [folder, *options]

    return write


def with_adapter(folder):
    base = write_checkpoint(folder)
    config = peft.LoraConfig(
        r=4, target_modules="all-linear", modules_to_save=["lm_head"], init_lora_weights=False
    )
    peft.get_peft_model(base, config).save_pretrained(
        folder / "adapter", save_embedding_layers=False
    )
    return [folder, "--lora", folder / "adapter"]


def with_many_merges(folder):
    """The tokenizer is then most of what the conversion needs."""
    write_checkpoint(folder)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    letters = [chr(code) for code in range(0x4E00, 0x4E00 + 350)]
    merges += [[left, right] for left in letters for right in letters]
    for spelling in [*letters, *(left + right for left in letters for right in letters)]:
        vocabulary[spelling] = len(vocabulary)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer, ensure_ascii=False))
    return [folder]


def add_many_pieces(writer):
    add_pieces(writer)
    letters = [chr(code) for code in range(0x4E00, 0x4E00 + 200)]
    more = [*letters, *(left + right for left in letters for right in letters)]
    keys = writer.kv_data[0]
    keys["tokenizer.ggml.tokens"].value = PIECES + more
    keys["tokenizer.ggml.scores"].value += [-1000.0] * len(more)
    keys["tokenizer.ggml.token_type"].value += [1] * len(more)


def gguf(kind, *options, **more):
    return lambda folder: [write_gguf(folder / "m.gguf", random_tensors(kind), **more), *options]


def written_by(write):
    return lambda folder: (write(folder), [folder])[1]


SOURCES = {
    # Its checkpoint is larger than the ceiling.
    "large bf16": chat("llama", dtype=torch.bfloat16, vocab_size=120_000),
    "f16 shards kept": chat("phi3", "--quant", "f32", dtype=torch.float16, shard="200KB"),
    "shared keys": chat("gemma4", "--quant", "int8"),
    "recurrences, bits": chat("qwen3_5", "--bits", "9"),
    "adapter": with_adapter,
    "many merges": with_many_merges,
    "gguf kept": gguf(Type.Q4_K, tokenizer=add_many_pieces),
    "gguf requantised": gguf(Type.Q8_0, "--quant", "int4"),
    "embedding": written_by(write_embedder),
    "vision": written_by(write_vision_model),
    "whisper": written_by(oracle.write_whisper),
    "parakeet": written_by(oracle.write_parakeet),
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_least_ceiling_serves_a_whole_conversion_and_changes_no_byte(sedum, name, tmp_path):
    (folder := tmp_path / "source").mkdir()
    arguments = ["convert", *SOURCES[name](folder), "-o"]
    free, bounded = tmp_path / "free.sedum", tmp_path / "bounded.sedum"
    least = least_ceiling(sedum, *arguments, bounded)
    assert not bounded.exists()
    run_within(sedum, least, *arguments, bounded)
    sedum.run(*arguments, free)
    assert bounded.read_bytes() == free.read_bytes()
    run_within(sedum, least, "info", bounded, "--verify")


def test_a_ceiling_that_is_too_low_is_refused_before_the_weights_are_fetched(sedum, tmp_path):
    (folder := tmp_path / "source").mkdir()
    with_many_merges(folder)
    with MockHub(folder) as hub:
        sedum.environment |= {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
        arguments = ["run", "owner/tiny", "hi", "--max-tokens", 4]
        # This has room for libcurl, and not for the tokenizer.
        least = least_ceiling(sedum, *arguments, given="24M")
        assert hub.weight_requests("Range") == []
        run_within(sedum, least, *arguments)


def test_the_first_run_of_smollm2_keeps_to_60_mebibytes(sedum, smollm2_checkpoint, tmp_path):
    folder = shutil.copytree(smollm2_checkpoint, tmp_path / "checkpoint", copy_function=os.symlink)
    run_within(sedum, 60, "run", folder, "hi", "--max-tokens", 8)
    free = tmp_path / "free.sedum"
    sedum.json("convert", smollm2_checkpoint, "-o", free)
    assert Path(sedum.json("list")[0]["path"]).read_bytes() == free.read_bytes()
