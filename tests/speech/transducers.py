"""Transducers as Transformers runs them, and the same figures from Sedum."""

import importlib
import subprocess
import types
from unittest import mock

import numpy as np
import torch
import transformers
from speech import oracle
from speech.sound import RATE
from support.library import BUILD
from transformers.audio_utils import mel_filter_bank

BLANK = 256
ENCODER = {
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 80,
    "subsampling_conv_channels": 16,
    "initializer_range": 0.1,
}
KINDS = {
    "tdt": (transformers.ParakeetForTDT, {}),
    "rnnt": (transformers.ParakeetForRNNT, {"attention_bias": False, "convolution_bias": False}),
    "nemotron": (
        transformers.NemotronAsrStreamingForRNNT,
        {"sliding_window": 21, "default_num_lookahead_tokens": 5, "scale_input": False},
    ),
}


def write(folder, name):
    kind, changes = KINDS[name]
    config = kind.config_class(
        encoder_config=ENCODER | changes,
        vocab_size=BLANK + 1,
        blank_token_id=BLANK,
        decoder_hidden_size=48,
        max_symbols_per_step=3,
    )
    model = oracle.saved(folder, kind, config, ["<blank>"])
    with torch.no_grad():
        model.joint.head.weight *= 4  # So that the best logit is seldom nearly tied.
        model.joint.head.bias[BLANK] += 3
        # Transformers never leaves a row at which a TDT keeps giving a duration of zero.
        model.joint.head.bias[BLANK + 1 : BLANK + 2] -= 3
    model.save_pretrained(folder)
    model.generation_config.decoder_start_token_id = BLANK
    model.generation_config.suppress_tokens = list(range(BLANK + 1, model.joint.head.out_features))
    return model


def streams(model):
    return model.config.model_type == "nemotron_asr_streaming"


def inputs(model, samples):
    if not streams(model):
        return oracle.inputs(model, samples)
    name = "nemotron_asr_streaming"
    module = importlib.import_module(f"transformers.models.{name}.feature_extraction_{name}")
    bins = model.config.encoder_config.num_mel_bins
    filters = mel_filter_bank(257, bins, 0, RATE / 2, RATE, "slaney", "slaney").T
    librosa = types.SimpleNamespace(filters=types.SimpleNamespace(mel=lambda **_: filters))
    with mock.patch.object(module, "librosa", librosa, create=True):
        extractor = module.NemotronAsrStreamingFeatureExtractor(feature_size=bins)
    return extractor(samples.copy(), sampling_rate=RATE, return_tensors="pt")


@torch.no_grad()
def rows(model, samples, **options):
    encoded = model.get_audio_features(**inputs(model, samples), **options)
    return encoded.pooler_output[0, : encoded.attention_mask.sum()].numpy()


def tokens(model, samples):
    """Each with its row."""
    found = model.generate(**inputs(model, samples), max_new_tokens=4000)
    durations = found.durations[0].numpy()
    pairs = zip(found.sequences[0].tolist(), (durations.cumsum() - durations).tolist(), strict=True)
    return [[token, row] for token, row in pairs if token != model.config.blank_token_id]


def probe(path, samples, what, backend="cpu", chunk=0, piece=0):
    command = [BUILD / "tests" / "transducer_probe", path, backend, chunk, piece, what]
    done = subprocess.run(
        list(map(str, command)), input=samples.tobytes(), stdout=subprocess.PIPE, check=True
    )
    values = np.frombuffer(done.stdout, np.float32)
    return values.astype(int).reshape(-1, 2).tolist() if what == "tokens" else values
