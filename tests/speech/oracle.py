"""Speech models as Transformers runs them, and the same figures from Sedum."""

import importlib
import subprocess
import types
from unittest import mock

import numpy as np
import tokenizers
import torch
import transformers
from speech.sound import RATE
from support.checkpoints import perturb_defaults
from support.library import BUILD
from transformers.audio_utils import mel_filter_bank

CONTROLS = ["endoftext", "startoftranscript", "en", "de", "translate", "transcribe"]
CONTROLS += ["startoflm", "startofprev", "nospeech", "notimestamps"]


def parakeet_extractor(bins):
    """The extractor needs librosa only for its mel filters, which Transformers can also make."""
    module = importlib.import_module("transformers.models.parakeet.feature_extraction_parakeet")
    filters = mel_filter_bank(257, bins, 0, RATE / 2, RATE, "slaney", "slaney").T
    librosa = types.SimpleNamespace(filters=types.SimpleNamespace(mel=lambda **_: filters))
    with mock.patch.object(module, "librosa", librosa, create=True):
        return module.ParakeetFeatureExtractor(feature_size=bins)


def is_whisper(model):
    return model.config.model_type == "whisper"


def inputs(model, samples):
    config = model.config
    if is_whisper(model):
        seconds = config.max_source_positions // 50
        extractor = transformers.WhisperFeatureExtractor(config.num_mel_bins, chunk_length=seconds)
    else:
        extractor = parakeet_extractor(config.encoder_config.num_mel_bins)
    return extractor(samples.copy(), sampling_rate=RATE, return_tensors="pt")


def features(model, samples):
    given = inputs(model, samples)
    frames = given["input_features"][0].numpy()
    return frames.T if is_whisper(model) else frames[: given["attention_mask"].sum()]


@torch.no_grad()
def logits(model, samples, tokens=()):
    given = inputs(model, samples)
    if is_whisper(model):
        return model(**given, decoder_input_ids=torch.tensor([tokens])).logits[0].numpy()
    rows = -(-given["attention_mask"].sum() // model.config.encoder_config.subsampling_factor)
    return model(**given).logits[0, :rows].numpy()


def probe(path, samples, tokens=(), backend="cpu", threads=2, step=100):
    command = [BUILD / "tests" / "speech_probe", path, backend, threads, step, *tokens]
    done = subprocess.run(
        list(map(str, command)), input=samples.tobytes(), stdout=subprocess.PIPE, check=True
    )
    return np.frombuffer(done.stdout, np.float32)


def write_tokenizer(folder, specials):
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    letters = {letter: index for index, letter in enumerate(sorted(byte_level.alphabet()))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(specials)
    tokenizer.save(str(folder / "tokenizer.json"))


def saved(folder, kind, config, specials):
    torch.manual_seed(0)
    model = kind(config).eval()
    with torch.no_grad():
        perturb_defaults(model)
    model.save_pretrained(folder)
    write_tokenizer(folder, specials)
    return model


def write_whisper(folder):
    """The encoder's 300 rows span more than one block of rows and one chunk of attention."""
    stack = {"layers": 2, "attention_heads": 2, "ffn_dim": 80}
    config = transformers.WhisperConfig(
        **{f"{part}_{key}": size for part in ("encoder", "decoder") for key, size in stack.items()},
        **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 256),
        decoder_start_token_id=257,
        vocab_size=600,
        d_model=64,
        num_mel_bins=128,
        max_source_positions=300,
        max_target_positions=40,
        begin_suppress_tokens=None,
        init_std=0.1,
    )
    return saved(
        folder,
        transformers.WhisperForConditionalGeneration,
        config,
        [f"<|{name}|>" for name in CONTROLS],
    )


def write_parakeet(folder):
    encoder = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 80,
        "subsampling_conv_channels": 16,
        "initializer_range": 0.1,
    }
    config = transformers.ParakeetCTCConfig(
        encoder_config=encoder, vocab_size=257, pad_token_id=256
    )
    return saved(folder, transformers.ParakeetForCTC, config, ["<pad>"])
