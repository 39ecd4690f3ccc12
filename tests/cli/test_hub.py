"""The Hub as people use it. Its own client writes the tokens and the caches."""

import hashlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from cli.harness import named_ceiling
from cli.mock_hub import COMMIT, WEIGHTS, Response
from cli.test_store import NAME, pulled_bytes, stored_files
from support.gguf_files import WIDTH, Type, random_tensors, write_gguf

SNAPSHOT = f"snapshot_download({NAME!r})"


def run_client(sedum, code):
    script = f"from huggingface_hub import *\n{code}"
    subprocess.run([sys.executable, "-c", script], env=sedum.environment, check=True)


def log_in(sedum, hub, token):
    account = {"name": "ann", "auth": {"accessToken": {"displayName": "laptop", "role": "read"}}}
    hub.answer = lambda *_: Response(json.dumps(account).encode())
    run_client(sedum, f"login({token!r})")
    del hub.answer


def fetched(hub):
    return {path.rpartition("/")[2] for path, _ in hub.requests if "/resolve/" in path}


def cache_of(sedum):
    return Path(sedum.environment["HF_HOME"]) / "hub"


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path: (path.stat().st_ctime_ns, hashlib.sha1(path.read_bytes()).digest()) for path in files
    }


@pytest.mark.not_under_wine("the client and the command have different homes")
@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_TOKEN_PATH"])
def test_the_token_of_a_login_is_used(sedum, hub, tmp_path, variable):
    del sedum.environment["HF_HOME"]
    sedum.environment.pop("XDG_CACHE_HOME", None)
    sedum.environment |= {"HOME": str(tmp_path)}
    sedum.environment[variable] = "~/own" if variable.startswith("HF") else str(tmp_path / "own")
    log_in(sedum, hub, "hf_saved")
    for setting in ({}, {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, {"HF_TOKEN": "hf_given"}):
        sedum.environment |= setting
        sedum.run("pull", NAME)
        sedum.run("rm", NAME)
    assert hub.weight_requests("Authorization") == ["Bearer hf_saved", None, "Bearer hf_given"]


def test_a_login_that_has_expired_still_gets_public_models(sedum, hub, tiny_model):
    log_in(sedum, hub, "hf_old")
    answer = hub.answer
    hub.answer = lambda path, headers: (
        Response(status=401) if headers["Authorization"] else answer(path, headers)
    )
    assert pulled_bytes(sedum) == tiny_model.read_bytes()
    assert "hf auth login` again" in sedum.fails("pull", "missing/model")


@pytest.mark.parametrize("network", ["online", "offline", "unreachable"])
@pytest.mark.parametrize("by_snapshot", [True, False])
def test_cached_files_are_used_and_left_as_they_are(sedum, hub, tiny_model, network, by_snapshot):
    one_by_one = f"for file in {list(hub.files)}: hf_hub_download({NAME!r}, file)"
    run_client(sedum, SNAPSHOT if by_snapshot else one_by_one)
    before = contents(cache_of(sedum))
    hub.requests.clear()
    if network == "offline":
        sedum.environment["HF_HUB_OFFLINE"] = "1"
    if network == "unreachable":
        hub.answer = lambda *_: Response(status=502)
    assert pulled_bytes(sedum, NAME.title()) == tiny_model.read_bytes()
    assert not (fetched(hub) if network == "online" else hub.requests)
    sedum.run("rm", NAME)
    assert contents(cache_of(sedum)) == before


def test_only_what_a_new_commit_changed_is_fetched(sedum, hub, tiny_model):
    run_client(sedum, SNAPSHOT)
    hub.requests.clear()
    hub.commit = "d1" * 20
    hub.files["config.json"] += b"\n"
    assert pulled_bytes(sedum) == tiny_model.read_bytes()
    assert fetched(hub) == {"config.json"}


def test_a_damaged_cached_file_is_neither_used_nor_repaired(sedum, hub, tiny_model):
    run_client(sedum, SNAPSHOT)
    [weights] = cache_of(sedum).glob(f"*/snapshots/{COMMIT}/{WEIGHTS}")
    damaged = hub.files[WEIGHTS][:-1] + bytes([hub.files[WEIGHTS][-1] ^ 1])
    weights.write_bytes(damaged)
    hub.requests.clear()
    sedum.environment["HF_HUB_OFFLINE"] = "1"
    assert f"cache has no intact {WEIGHTS}" in sedum.fails("pull", NAME)
    sedum.environment["HF_HUB_OFFLINE"] = "0"
    assert pulled_bytes(sedum) == tiny_model.read_bytes()
    assert fetched(hub) == {WEIGHTS} and weights.read_bytes() == damaged


@pytest.mark.parametrize("name", ["tiny.sedum", "tiny-Q4_0.gguf", "refused.gguf"])
def test_a_cached_single_file_stays_in_the_cache(sedum, hub, tiny_model, tmp_path, name):
    architecture = "unheard_of" if name == "refused.gguf" else "llama"
    source = write_gguf(tmp_path / "a.gguf", random_tensors(Type.Q4_0), architecture)
    hub.files = {name: (tiny_model if name == "tiny.sedum" else source).read_bytes()}
    run_client(sedum, f"hf_hub_download({NAME!r}, {name!r})")
    before = contents(cache_of(sedum))
    sedum.environment["HF_HUB_OFFLINE"] = "1"
    sedum.run("pull", f"{NAME}/{name}", status=int(name == "refused.gguf"))
    assert contents(cache_of(sedum)) == before


def test_a_rate_limit_is_waited_out(sedum, hub):
    answer, reset = hub.answer, []

    def limit(path, headers):
        reset.append(time.monotonic() + 1)
        if time.monotonic() < reset[0]:
            return Response(status=429, headers={"RateLimit": '"api";r=0;t=1'})
        return answer(path, headers)

    hub.answer = limit
    assert b"a wait of 2 s" in sedum.run("pull", NAME).stderr
    assert len(reset) == len(hub.requests) + 1


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        (f"hf.co/{NAME}:Q4_K_M", "tiny.Q4_K_M.gguf"),
        (f"{NAME}:q4_0", "tiny-Q4_0.gguf"),
        (f"{NAME}:F16", "tiny-with-a-long-name-f16.gguf"),
        (f"{NAME}:Q8_0", "tiny-00001-of-00001.gguf"),
        (f"{NAME}:latest", "tiny.Q4_K_M.gguf"),
        (f"huggingface.co/{NAME}:tiny-IQ4_0.gguf", "tiny-IQ4_0.gguf"),
        (f"hf.co/{NAME}-GGUF", "tiny.Q4_K_M.gguf"),
        (f"https://huggingface.co/{NAME}/blob/main/tiny-Q4_0.gguf?x=1", "tiny-Q4_0.gguf"),
    ],
)
def test_a_gguf_file_is_chosen_by_its_tag(sedum, hub, tmp_path, name, chosen):
    content = write_gguf(tmp_path / "a.gguf", random_tensors(Type.Q4_0)).read_bytes()
    names = "tiny.Q4_K_M tiny-UD-Q4_K_M tiny-Q4_0 tiny-IQ4_0 t-Q4_0_4 mmproj-f16 tiny-BF16"
    names += " tiny-with-a-long-name-f16 Q8_0/tiny-00001-of-00001"
    hub.files = {f"{each}.gguf": content for each in names.split()}
    sedum.run("pull", name)
    assert fetched(hub) == {chosen, "mmproj-f16.gguf"}
    hub.requests.clear()
    sedum.run("pull", name)
    sedum.run("rm", name)
    assert not hub.requests and stored_files(sedum) == []


def test_a_page_names_its_repository(sedum, hub):
    for page in (
        "https://huggingface.co/{}",
        "hf.co/{}/",
        "https://www.huggingface.co/{}/tree/main",
    ):
        sedum.run("pull", page.format(NAME))
    assert [model["name"] for model in sedum.json("list")] == [NAME]
    assert "only the main branch" in sedum.fails("pull", f"hf.co/{NAME}/tree/v2")
    assert "has no GGUF file" in sedum.fails("pull", f"{NAME}:Q4_0")
    hub.files = {"tiny-Q8_0.gguf": b"", "mmproj-Q4_0.gguf": b""}
    assert sedum.fails("pull", f"{NAME}:Q4_0").endswith("it has tiny-Q8_0.gguf")


PADDING = 40 << 20


def publish_large_gguf(hub, folder, tensors=(), edit=lambda _: None, **options):
    """Its header takes several requests, and a last tensor would make its download long."""

    def lengthen(writer):
        writer.add_description("a" * (3 << 20))
        edit(writer)

    late = {"rope_freqs.weight": (np.arange(1, 33, dtype=np.float32), Type.F32)}
    padding = {"rope_filler": (np.zeros((PADDING // WIDTH // 4, WIDTH), np.float32), Type.F32)}
    every = random_tensors(Type.Q4_0) | padding | late | dict(tensors)
    write_gguf(folder / "tiny.gguf", every, edit=lengthen, **options)
    hub.files = {path.name: path.read_bytes() for path in folder.glob("*.gguf")}
    return min(hub.files)


def drop_long_responses(hub):
    """So that a pull which wants the weights fails for another reason."""
    answer = hub.answer

    def cut(path, headers):
        response = answer(path, headers)
        start = int((headers["Range"] or "bytes=0-")[6:-1])
        if len(response.body) > PADDING // 2:
            response.cut_at = max(PADDING // 4 - start, 0)
        return response

    hub.answer = cut


def unknown_words(writer):
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("unheard-of")


@pytest.mark.parametrize("by_url", [False, True])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"architecture": "unheard_of"}, "the architecture `unheard_of`"),
        ({"tensors": {"last": (np.zeros((1, 66), np.uint8), Type.IQ2_XXS)}}, "IQ2_XXS"),
        ({"edit": unknown_words}, "the pre-tokenizer `unheard-of`"),
        ({"architecture": "clip"}, "multimodal projector"),
        ({"architecture": "flux"}, "a diffusion model"),
        ({"edit": lambda writer: writer.add_uint32("llama.pooling_type", 4)}, "a reranker"),
    ],
)
def test_a_gguf_file_is_refused_by_its_header(sedum, hub, tmp_path, options, words, by_url):
    file = publish_large_gguf(hub, tmp_path, **options)
    drop_long_responses(hub)
    name = f"{hub.url}/{NAME}/resolve/main/{file}" if by_url else f"{NAME}/{file}"
    line = sedum.fails("pull", name)
    assert words in line and file in line
    assert stored_files(sedum) == []


@pytest.mark.parametrize("split", [0, 5])
def test_a_ceiling_is_judged_by_the_header_and_the_file_is_the_same(sedum, hub, tmp_path, split):
    file = publish_large_gguf(hub, tmp_path, split=split)
    drop_long_responses(hub)
    refusal = sedum.fails("pull", f"{NAME}/{file}", "--memory", "9M")
    to_look_up = re.search(r"that needs (\d+) MiB", refusal)[1]
    least = named_ceiling(sedum.fails("pull", f"{NAME}/{file}", "--memory", f"{to_look_up}MiB"))
    del hub.answer
    path = sedum.json("pull", f"{NAME}/{file}", "--memory", f"{least}MiB")["path"]
    assert Path(path).read_bytes() == pulled_bytes(sedum, tmp_path / file)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"architectures": ["BertForSequenceClassification"], "id2label": {"0": "a"}}, "reranker"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "a text classifier"),
        ({"architectures": ["BertForTokenClassification"]}, "a token classifier"),
        ({"model_type": "vits"}, "text-to-speech"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 4}}, "quantised with GPTQ"),
        ({"quantization_config": {"quant_method": "AWQ"}}, "quantised with AWQ"),
        ({"quantization_config": {"load_in_8bit": True}}, "quantised with bitsandbytes"),
        ({"quantization": {"group_size": 64, "bits": 4}}, "quantised with MLX"),
    ],
    ids=str,
)
def test_another_kind_of_model_is_named_before_its_weights(sedum, hub, keys, words):
    hub.files["config.json"] = json.dumps(json.loads(hub.files["config.json"]) | keys).encode()
    line = sedum.fails("pull", NAME)
    assert line.startswith(f"sedum: {NAME}: ") and words in line
    assert WEIGHTS not in fetched(hub)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["model_index.json", "unet/config.json"], "a diffusion model"),
        (["adapter_config.json", "adapter_model.safetensors"], "only a LoRA adapter"),
        (["config.json", "onnx/model.onnx"], "weights for ONNX"),
        (["config.json", "weights.npz"], "weights for MLX"),
    ],
    ids=str,
)
def test_another_format_is_named_on_the_hub_and_on_disk(sedum, hub, tmp_path, names, words):
    hub.files = dict.fromkeys(names, b"{}")
    assert words in sedum.fails("pull", NAME) and not fetched(hub)
    for name in names:
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / name).write_text("{}")
    assert words in sedum.fails("pull", tmp_path / "model")
