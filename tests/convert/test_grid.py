"""Checkpoints that quantisation-aware training has left on a 4-bit grid."""

import numpy as np
import pytest
import torch
from support.checkpoints import FAMILIES, write_checkpoint
from support.library import Model, convert
from support.quality import divergence, reference_logits

TOKENS = np.random.default_rng(0).integers(0, 333, 80).tolist()
WHOLE_GROUPS = {"intermediate_size": 192, "moe_intermediate_size": 64}


def plant_grid(codes, only=""):
    """Each group takes a step that f16 holds, and few groups reach the ends of `codes`."""

    def edit(model):
        for name, weight in model.named_parameters():
            if weight.ndim == 1 or only not in name:
                continue
            groups = weight.view(-1, 32)
            steps = weight.std() * (0.3 + 0.5 * torch.rand(len(groups), 1))
            steps = (steps * torch.randn_like(steps).sign()).half().float()
            groups.copy_((groups / steps).round().clamp(*codes) * steps)

    return edit


@pytest.mark.parametrize("codes", [(-8, 7), (-7, 7), (-1, 1)], ids=str)
@pytest.mark.parametrize("family", ["gemma3", "llama", "qwen3_moe"])
def test_a_planted_grid_is_recovered_with_no_error(family, codes, tmp_path):
    shape = FAMILIES[family] | WHOLE_GROUPS
    expected = reference_logits(write_checkpoint(tmp_path, **shape, edit=plant_grid(codes)), TOKENS)
    kept = convert(tmp_path, tmp_path / "kept.sedum", cache="f32")
    exact = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    logits = Model(kept, "reference").logits(TOKENS)
    assert abs(logits - Model(exact, "reference").logits(TOKENS)).max() < 1e-5
    assert divergence(expected, Model(kept).logits(TOKENS)) < 1e-3
    assert Model(kept).describe()["weight_bytes_per_token"] < (
        Model(exact).describe()["weight_bytes_per_token"] / 5
    )


def test_a_grid_that_was_saved_as_bf16_is_found(sedum, tmp_path):
    """Gemma's releases are such files. Their rounding moves a weight by up to a 256th."""
    shape = FAMILIES["gemma3"] | WHOLE_GROUPS | {"dtype": torch.bfloat16}
    model = write_checkpoint(tmp_path, **shape, edit=plant_grid((-8, 7)))
    done = sedum.run("convert", tmp_path, "-o", tmp_path / "kept.sedum", "--cache", "f32")
    assert b"100% of the weights lie on a 4-bit grid" in done.stderr
    logits = Model(tmp_path / "kept.sedum", "reference").logits(TOKENS)
    assert divergence(reference_logits(model, TOKENS), logits) < 3e-5


def test_weights_off_the_grid_are_rounded_as_usual(sedum, tmp_path):
    divergences = []
    for only in ("nothing", "proj"):
        model = write_checkpoint(tmp_path, **WHOLE_GROUPS, edit=plant_grid((-8, 7), only))
        done = sedum.run("convert", tmp_path, "-o", tmp_path / "model.sedum")
        assert (b"4-bit grid" in done.stderr) == (only == "proj")
        logits = Model(tmp_path / "model.sedum").logits(TOKENS)
        divergences.append(divergence(reference_logits(model, TOKENS), logits))
    assert divergences[1] < divergences[0] / 2
