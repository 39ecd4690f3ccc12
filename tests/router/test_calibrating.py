"""`sedum calibrate`, the default probe, and the hidden states that both rest on."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from router.hosting import ANSWER, Router
from support import library
from support.checkpoints import FAMILIES, HELLO, write_checkpoint
from support.embedders import write_embedder


def route_of(router, model, prompt, **keys):
    request = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 8} | keys
    return router.start(library.Session(model), **request).events()[-1][1]["route"]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_probes_read_transformers_hidden_states(sedum_binary, family, examples, tmp_path):
    reference = write_checkpoint(tmp_path, **FAMILIES[family])
    path = library.convert(tmp_path, tmp_path / "model.sedum", quant="f32")
    fitted = tmp_path / "fitted.json"
    options = ["--data", examples, "--max-tokens", "1", "-o", fitted]
    subprocess.run([sedum_binary, "calibrate", path, *options], check=True, capture_output=True)
    file = json.loads(fitted.read_text())
    weights = np.random.default_rng(0).normal(0, 0.05, (2, len(file["probes"][0]["weights"])))
    file["probes"] = [
        {"reads": reads, "bias": 0, "weights": own.tolist(), "odds": {"whole": 1}}
        for reads, own in zip(("prompt", "whole"), weights, strict=True)
    ]
    file["odds"] = {stage: {"bias": 0} for stage in file["odds"]}
    fitted.write_text(json.dumps(file))

    request = {"messages": HELLO, "max_tokens": 5, "temperature": 0, "ignore_eos": True}
    model = library.Model(path)
    events = library.Session(model).start(**request, logprobs=True).events()
    chosen = [data["id"] for kind, data in events if kind == library.LOGPROBS]
    states = []
    for layer in reference.model.layers:
        layer.register_forward_hook(lambda _, __, output: states.append(output[0, -5:].numpy()))
    with torch.no_grad():
        reference(torch.tensor([model.render(messages=HELLO)["tokens"] + chosen[:-1]]))
    taps = [states[(len(states) * quarters - 1) // 4] for quarters in (2, 3, 4)]
    taps = np.array([tap / np.sqrt(np.mean(tap**2, axis=1, keepdims=True)) for tap in taps])
    whole = np.concatenate([taps[1].mean(axis=0), *taps[1:, -1]])
    score = weights[0] @ taps[:, 0].ravel() + weights[1] @ whole

    for backend in ("cpu", "reference"):
        model = library.Model(path, backend)
        router = Router(tmp_path).prepare(model, fitted)
        holder = library.Session(model)

        def confidence(session, router=router):
            reply = router.start(session, **request)
            return reply.events()[-1][1]["route"]["confidence"]

        # All but the first have only the last token to compute, and may do that together.
        with ThreadPoolExecutor(4) as pool:
            others = [library.Session(model) for _ in range(20)]
            found = {confidence(holder), *pool.map(confidence, others)}
        assert len(found) == 1
        assert found.pop() == pytest.approx(1 / (1 + np.exp(score)), abs=1e-3)


def test_a_calibration_meets_its_goal_and_is_then_used(
    sedum, tiny_model, model, examples, tmp_path
):
    saved = tmp_path / "EXAMPLES.JSONL"
    saved.write_bytes(("\ufeff" + examples.read_text()).replace("\n", "\r\n\r\n").encode())
    command = ("calibrate", tiny_model, "--max-tokens", 10)
    share = sedum.json(*command, "--data", saved, "--cloud-share", 0.5)
    clean = sedum.json(*command, "--data", examples, "--cloud-share", 0.5)
    assert share | {"held_out": None} == clean | {"held_out": None}  # Those have line numbers.
    assert share["auroc"] == 1 and share["cloud_share"] == pytest.approx(0.5, abs=0.03)
    assert sum(item["before_text"] >= share["threshold"] for item in share["held_out"]) == 9
    middle = share["curve"][10]
    assert middle["before_text"] == middle["oracle"] > middle["random"]

    text = sedum.text(*command, "--data", examples, "--error-rate", 0)
    assert "AUROC" in text and "o oracle" in text and "100%" in text
    router = Router(sedum.environment["SEDUM_HOME"], ANSWER).prepare(model)
    assert route_of(router, model, "77 zzzzzzzzzzzz")["served_by"] == "cloud"
    assert route_of(router, model, "77 the quick brown fox")["served_by"] == "device"


@pytest.mark.parametrize("family", ["bert", "qwen3"])
def test_a_model_that_cannot_chat_is_not_calibrated(sedum, examples, family, tmp_path):
    write_embedder(tmp_path, family, "lasttoken" if family == "qwen3" else "mean")
    path = library.convert(tmp_path, tmp_path / "embedder.sedum")
    assert "cannot chat" in sedum.fails("calibrate", path, "--data", examples)
    with pytest.raises(library.SedumError, match="cannot chat"):
        Router(tmp_path, ANSWER).prepare(library.Model(path))


def test_bad_examples_and_files_are_explained(
    sedum, tiny_model, examples, fitted, endless_model, tmp_path
):
    def refusal(text, *options):
        (tmp_path / "data").write_text(text)
        return sedum.fails(
            "calibrate", tiny_model, "--data", tmp_path / "data", "--max-tokens", 1, *options
        )

    good = examples.read_text()
    assert "line 62" in refusal(good + '\n{"prompt": "a"}')
    assert "line 1 of the examples: not valid JSON" in refusal("prompt,answer")
    assert "there are 0 examples" in refusal("")
    assert "wrong on 60 of 60" in refusal(good.replace("false", "true"))
    assert "line 61 has 3" in refusal(good + json.dumps({"prompt": "z" * 3000, "answer": 1}))
    assert "not a calibration" in refusal(good, "-o", tmp_path / "data")
    assert (tmp_path / "data").read_text() == good

    for change, words in [
        ({"version": 3}, "update Sedum"),
        ({"odds": 1}, "not a whole"),
        ({}, "another model"),
    ]:
        (tmp_path / "other").write_text(json.dumps(json.loads(fitted.read_text()) | change))
        with pytest.raises(library.SedumError, match=words):
            Router(tmp_path).prepare(library.Model(endless_model), tmp_path / "other")


def test_the_provisional_probe_sorts_fresh_requests_on_smollm2(smol_model, tmp_path):
    """The requests are model-written, by a writer that never saw the built-in ones."""
    fresh = json.loads((Path(__file__).parent / "fresh_requests.json").read_text())
    built_in = "".join(
        path.read_text().lower() for path in (library.ROOT / "src/router/exercises").iterdir()
    )
    model = library.Model(smol_model)
    Router(tmp_path).prepare(model)
    (kept,) = (tmp_path / "calibrations").glob("*.json")
    written = kept.stat().st_mtime_ns
    router = Router(tmp_path, ANSWER).prepare(model)
    assert kept.stat().st_mtime_ns == written

    for kind, place in (("everyday", "device"), ("multi_step", "cloud")):
        assert not [prompt for prompt in fresh[kind] if f'"{prompt.lower()}"' in built_in]
        right = [route_of(router, model, prompt)["served_by"] == place for prompt in fresh[kind]]
        print(
            kind,
            sum(right),
            [prompt for prompt, ok in zip(fresh[kind], right, strict=True) if not ok],
        )
        assert right[0] and np.mean(right) >= 0.85
