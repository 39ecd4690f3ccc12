"""Drafting with the multi-token heads of Qwen3.5 and Gemma 4."""

import gc
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import library
from support.checkpoints import FAMILIES, SAMPLED, SHAPE, SLIDING, write_checkpoint
from support.draft_heads import FROM_HIDDEN, IN_CYCLE, add_qwen_head, write_assistant, write_cycling
from support.library import BUILD, Model, SedumError, Session, convert

PROMPT = 120  # Past Gemma's window, and the tokens after it cross into another block of the cache.
TOKENS = np.random.default_rng(3).integers(3, 320, PROMPT + 21).tolist()
FIRSTS = range(PROMPT, len(TOKENS) - 5, 3)


def head_logits(path, head_path, backend):
    command = [BUILD / "tests" / "draft_head_probe", path, head_path, backend, PROMPT, *TOKENS]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True)
    return np.frombuffer(done.stdout, np.float32).reshape(-1, SHAPE["vocab_size"])


@torch.no_grad()
def qwen_logits(model, head):
    tokens = torch.tensor([TOKENS])
    states = model.model(tokens).last_hidden_state
    for first in FIRSTS:
        hidden = states[:, PROMPT : first + 3]
        for _ in range(3):
            count = hidden.shape[1]
            positions = torch.arange(count)[None]
            own = head(
                model.get_input_embeddings()(tokens[:, PROMPT + 1 :][:, :count]),
                hidden,
                position_embeddings=model.model.rotary_emb(hidden, positions.expand(3, 1, -1)),
                attention_mask=torch.full((1, 1, count, count), -torch.inf).triu(1),
                position_ids=positions,
                past_key_values=None,
            )[:, -1:]
            hidden = torch.cat([hidden, own], dim=1)
            yield model.lm_head(own)[0, 0]


@torch.no_grad()
def gemma_logits(model, assistant):
    for length in (first + 3 for first in FIRSTS):
        given = model.model(torch.tensor([TOKENS[:length]]), return_shared_kv_states=True)
        hidden, caches = given.last_hidden_state[:, -1:], dict(given.shared_kv_states)
        # Transformers' mask lets the assistant see one key more than the model's window holds.
        caches[SLIDING] = tuple(each[:, :, -70:] for each in caches[SLIDING])
        for token in TOKENS[length : length + 3]:
            embedding = model.get_input_embeddings()(torch.tensor([[token]]))
            own = assistant(
                inputs_embeds=torch.cat([embedding, hidden], dim=-1),
                position_ids=torch.tensor([[length]]),
                shared_kv_states=caches,
            )
            hidden = own.last_hidden_state
            yield own.logits[0, 0]


@pytest.fixture(scope="module", params=["qwen3_5", "gemma4"])
def checkpoints(request, tmp_path_factory):
    """The model's folder, the head's, and the logits that Transformers gives the head."""
    folder = tmp_path_factory.mktemp("model")
    model = write_checkpoint(folder, **FAMILIES[request.param])
    if request.param == "qwen3_5":
        return folder, folder, np.stack(list(qwen_logits(model, add_qwen_head(folder, model))))
    own = tmp_path_factory.mktemp("assistant")
    return folder, own, np.stack(list(gemma_logits(model, write_assistant(own))))


@pytest.mark.parametrize(
    ("quant", "backend", "most"),
    [("f32", "reference", 1e-4), ("f32", "cpu", 1e-4), ("int8", "cpu", 0.15), ("int6", "cpu", 0.4)],
)
def test_logits_match_transformers(checkpoints, quant, backend, most):
    *folders, expected = checkpoints
    files = {each: convert(each, each / f"{quant}.sedum", quant) for each in set(folders)}
    actual = head_logits(*(files[each] for each in folders), backend)
    assert np.linalg.norm(actual - expected) < most * np.linalg.norm(expected)


@pytest.fixture(scope="module", params=["qwen3_5", "gemma4"])
def cycling_files(request, tmp_path_factory):
    return write_cycling(tmp_path_factory.mktemp("cycling"), request.param)


@pytest.fixture
def cycling(cycling_files):
    gc.collect()  # So that no other model counts against a ceiling.
    path, head = cycling_files
    model = Model(path, "cpu")
    if head:
        model.set_draft(Model(head))
    return model


def reply(model, **request):
    *events, (_, done) = Session(model).start(**SAMPLED | IN_CYCLE | request).events()
    return events, done["usage"]["guessed_tokens"]


@pytest.mark.parametrize(("temperature", "least"), [(0, 60), (1, 45), (1.6, 20)])
def test_guesses_are_taken_and_change_nothing(cycling, temperature, least):
    """The hotter, the more often a token leaves the cycle, so that a draft is rejected midway."""
    actual, accepted = reply(cycling, temperature=temperature)
    assert actual == reply(cycling, temperature=temperature, speculate=False)[0]
    assert accepted >= least


def test_other_sessions_and_forced_tokens_change_nothing(cycling):
    shape = {"type": "regex", "regex": "([^x]{1,6}, and so ){9}"}
    requests = [{"seed": 1}, {"seed": 2}, {"response_format": shape}, {"max_tokens": 300}]
    expected = [reply(cycling, speculate=False, **each)[0] for each in requests]
    assert [reply(cycling, **each)[0] for each in requests] == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda each: reply(cycling, **each)[0], requests)) == expected


def test_no_ceiling_that_suits_a_plain_reply_fails_a_drafted_one(cycling):
    accepted = []
    for ceiling in range(8 << 20, 40 << 20, 1 << 18):
        try:
            library.set_ceiling(ceiling)
            expected, _ = reply(cycling, temperature=0, speculate=False)
        except SedumError:
            continue
        actual, count = reply(cycling, temperature=0)
        assert actual == expected
        accepted.append(count)
        if len(accepted) == 12:
            break
    assert accepted[-1] > 50


def test_a_head_changes_no_logit_of_its_model(tmp_path):
    model = write_checkpoint(tmp_path, **FAMILIES["qwen3_5"])
    without = Model(convert(tmp_path, tmp_path / "without.sedum"))
    add_qwen_head(tmp_path, model)
    with_head = Model(convert(tmp_path, tmp_path / "with.sedum"))
    assert [each.describe()["has_draft_head"] for each in (without, with_head)] == [False, True]
    assert np.array_equal(*(Session(each).feed(TOKENS) for each in (without, with_head)))


@pytest.mark.parametrize("damage", ["missing", "not a number", "another shape"])
def test_a_damaged_head_is_left_out(tmp_path, sedum, damage):
    add_qwen_head(tmp_path, write_checkpoint(tmp_path, **FAMILIES["qwen3_5"]))
    tensors = load_file(tmp_path / "model.safetensors")
    weight = tensors.pop("mtp.fc.weight")
    if damage != "missing":
        tensors["mtp.fc.weight"] = weight[1:] if damage == "another shape" else weight * torch.nan
    save_file(tensors, tmp_path / "model.safetensors")
    done = sedum.run("convert", tmp_path, "--output", tmp_path / "model.sedum")
    assert b"draft head is left out" in done.stderr and b"mtp.fc.weight" in done.stderr
    assert not Model(tmp_path / "model.sedum").describe()["has_draft_head"]


def test_the_head_of_a_mixture_is_left_out(tmp_path):
    write_checkpoint(tmp_path, **FAMILIES["qwen3_5_moe"])
    tensors = load_file(tmp_path / "model.safetensors")
    save_file(tensors | {"mtp.fc.weight": FROM_HIDDEN}, tmp_path / "model.safetensors")
    assert not Model(convert(tmp_path, tmp_path / "model.sedum")).describe()["has_draft_head"]


def test_an_assistant_serves_only_the_model_that_it_fits(tmp_path, tiny_model, sedum):
    write_checkpoint(tmp_path, **FAMILIES["gemma4"])
    write_assistant(tmp_path / "head", num_key_value_heads=1)
    head = Model(convert(tmp_path / "head", tmp_path / "head.sedum"), "measure")
    assert head.describe()["task"] == "draft"
    for path in (tiny_model, convert(tmp_path, tmp_path / "model.sedum")):
        with pytest.raises(SedumError, match="the draft head of another model"):
            Model(path).set_draft(head)
    with pytest.raises(SedumError, match="is a draft head, and cannot chat"):
        Session(head)
    with pytest.raises(SedumError, match="is not one"):
        head.set_draft(Model(tiny_model))
    for command in ("bench", "serve"):
        assert "draft head" in sedum.fails(command, tmp_path / "head.sedum")
