"""The pre-tokenizers that GGUF files name, against `tokenizers` on real vocabularies."""

import json

import numpy as np
import pytest
from support.downloads import download_file
from support.gguf_files import WIDTH, Type, random_tensors, write_gguf
from support.library import Model, convert
from tokenizers import Regex, Tokenizer
from tokenizers import pre_tokenizers as pre

from . import samples

WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}+| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MINICPM5 = [pre.Split(Regex(pattern), "isolated") for pattern in (r"\p{N}{1,3}", WORDS)]


@pytest.mark.parametrize(
    ("label", "stages"),
    [
        ("smaug-bpe", None),  # SmolLM3's own.
        ("minicpm5", [*MINICPM5, pre.ByteLevel(add_prefix_space=False, use_regex=False)]),
    ],
    ids=["smaug-bpe", "minicpm5"],
)
def test_ids_match(tmp_path, label, stages):
    path = download_file("HuggingFaceTB/SmolLM3-3B", "tokenizer.json")
    reference = Tokenizer.from_file(str(path))
    if stages:
        reference.pre_tokenizer = pre.Sequence(stages)
    bpe = json.loads(path.read_text(encoding="utf-8"))["model"]

    def add_tokenizer(writer):
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(label)
        writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
        writer.add_token_merges([" ".join(pair) for pair in bpe["merges"]])

    tensors = random_tensors(Type.Q8_0, tied=True)
    table = np.zeros((len(bpe["vocab"]), WIDTH // 32 * 34), np.uint8)
    tensors["token_embd.weight"] = table, Type.Q8_0
    source = write_gguf(tmp_path / "model.gguf", tensors, tokenizer=add_tokenizer)
    model = Model(convert(source, tmp_path / "model.sedum"))
    for text in ["a  12345 b", *samples.texts(["x"], count=50)]:
        assert model.tokenize(text) == reference.encode(text, add_special_tokens=False).ids, text
