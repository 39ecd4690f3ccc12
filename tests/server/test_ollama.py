"""What is particular to Ollama's API, with the routes that get and remove models."""

import shutil

import numpy as np
import pytest
from cli.harness import wait_until
from cli.mock_hub import MockHub, Response
from server.client import chat
from server.dialects import json_lines

NAME, REPOSITORY = "smollm2:135m", "HuggingFaceTB/SmolLM2-135M-Instruct"
SHORT = {"stream": False, "options": {"num_predict": 5, "temperature": 1, "seed": 2}}


def names(server, path):
    return [model["name"] for model in server.ask(path=path).json["models"]]


def test_generate_is_a_chat_unless_it_is_raw(tiny_server):
    def generated(**keys):
        request = SHORT | {"model": "tiny:latest", "prompt": "a"} | keys
        return tiny_server.ask(request, "/api/generate").json["response"]

    same = {"max_tokens": 5, "temperature": 1, "seed": 2}
    assert (
        generated() == tiny_server.ask(chat("a", **same)).json["choices"][0]["message"]["content"]
    )
    raw = tiny_server.ask(same | {"prompt": "a"}, "/v1/completions").json["choices"][0]["text"]
    assert generated(raw=True) == raw


def test_a_long_conversation_loses_its_oldest_turns_unless_that_is_refused(tiny_server):
    turns = [{"role": role, "content": "z" * 300} for role in ["user", "assistant"] * 9 + ["user"]]
    request = SHORT | {"messages": turns}
    assert tiny_server.ask(request, "/api/chat").json["dropped_messages"] > 0
    assert tiny_server.ask(request | {"truncate": False}, "/api/chat").status == 400


def test_vectors_are_those_of_openais_route(mixed_server):
    expected = mixed_server.ask({"input": "a cat"}, "/v1/embeddings").json["data"][0]["embedding"]
    listed = mixed_server.ask({"input": ["a cat", "b " * 999]}, "/api/embed").json
    np.testing.assert_allclose(listed["embeddings"][0], expected, atol=1e-6)
    assert mixed_server.ask({"prompt": "a cat"}, "/api/embeddings").json["embedding"] == expected
    assert mixed_server.ask({"input": []}, "/api/embed").json["embeddings"] == []


def test_show_says_what_each_model_can_do(mixed_server):
    shown = {
        name: mixed_server.ask({"model": name}, "/api/show").json["capabilities"]
        for name in names(mixed_server, "/api/tags")
    }
    assert shown == {
        "multimodal": ["completion", "tools", "vision"],
        "tiny": ["completion", "tools"],
        "embedder": ["embedding"],
    }


def test_keep_alive_closes_a_model_unless_it_is_used_again(serve, tiny_model):
    server = serve(tiny_model)

    def generate(**keys):
        return server.ask(SHORT | {"model": "tiny"} | keys, "/api/generate").json

    assert generate(keep_alive=0)["done_reason"] == "unload" and not names(server, "/api/ps")
    assert generate()["done_reason"] == "load" and names(server, "/api/ps") == ["tiny"]
    assert generate(prompt="a", keep_alive="0s")["done"] and not names(server, "/api/ps")
    generate(prompt="a", keep_alive="1h30m")
    soon = server.ask(path="/api/ps").json["models"][0]["expires_at"]
    generate(prompt="a", keep_alive=-1)
    assert server.ask(path="/api/ps").json["models"][0]["expires_at"] > soon
    generate(prompt="a", keep_alive="50ms")
    wait_until(lambda: not names(server, "/api/ps"))


def test_a_model_is_opened_again_with_its_draft(serve, tiny_model, tmp_path):
    draft = shutil.copyfile(tiny_model, tmp_path / "draft.sedum")
    server = serve(tiny_model, "--draft", draft)
    request = SHORT | {"model": "tiny", "prompt": "a", "keep_alive": 0}
    first, second = (server.ask(request, "/api/generate").json for _ in range(2))
    assert first["response"] == second["response"]
    draft.unlink()
    assert "draft.sedum" in server.ask(request, "/api/generate").json["error"]


@pytest.fixture
def hub(tiny_checkpoint):
    with MockHub(tiny_checkpoint) as mock:
        yield mock


@pytest.fixture
def online(serve, hub):
    def start(*arguments):
        return serve(*arguments, HF_ENDPOINT=hub.url, HF_HUB_OFFLINE="0", no_proxy="127.0.0.1")

    return start


@pytest.mark.parametrize("is_named", [False, True])
def test_a_model_is_pulled_used_and_removed(online, tiny_model, is_named):
    server = online(*[tiny_model] * is_named)
    before = names(server, "/api/tags")
    lines = json_lines(server.ask({"model": NAME}, "/api/pull").body)
    assert lines[-1] == {"status": "success"}
    assert any(line.get("digest") == "model.safetensors" for line in lines)
    assert names(server, "/api/tags") == [*before, NAME]
    assert server.ask(chat(model=NAME, max_tokens=1)).json["model"] == REPOSITORY

    assert server.ask({"model": NAME}, "/api/delete", "DELETE").status == 200
    assert names(server, "/api/tags") == before and not server.status()["installed"]
    assert server.ask(chat(model=NAME)).status == 404
    assert server.ask({"model": NAME}, "/api/delete", "DELETE").status == 404


def test_only_known_names_are_pulled_or_removed(online, hub, tiny_checkpoint, tiny_model):
    server = online(tiny_model)
    for name in ["owner/other", str(tiny_checkpoint), str(tiny_model), f"{hub.url}/a.gguf", "tiny"]:
        assert server.ask({"model": name}, "/api/pull").status == 404
        assert server.ask({"model": name}, "/api/delete", "DELETE").status == 404
    assert not hub.requests and tiny_model.exists()


@pytest.mark.parametrize(
    ("options", "is_allowed"),
    [
        (["--host", "0.0.0.0"], False),
        (["--allow-host", "box.test"], False),
        (["--manage-models", "no"], False),
        (["--allow-host", "box.test", "--manage-models", "yes"], True),
    ],
    ids=str,
)
def test_by_default_only_a_server_on_loopback_manages_models(online, hub, options, is_allowed):
    server, key = online("--api-key", "k", *options), {"x_api_key": "k"}
    pulled = server.ask({"model": NAME, "stream": False}, "/api/pull", **key)
    assert (pulled.status, bool(hub.requests)) == ((200, True) if is_allowed else (404, False))
    assert server.ask(path="/api/status", **key).json["manages_models"] == is_allowed


def test_a_pull_that_is_left_stops_and_a_failure_is_told(online, hub):
    server = online()
    hub.on_weights = lambda whole: Response(whole.body, cut_at=9999, stalls=True)
    connection = server.send({"model": NAME}, "/api/pull")
    wait_until(lambda: hub.weight_requests("Range"))
    connection.close()
    hub.on_weights = lambda _: Response(status=403)
    assert "error" in json_lines(server.ask({"model": NAME}, "/api/pull").body)[-1]
    hub.on_weights = lambda response: response
    assert server.ask({"model": NAME, "stream": False}, "/api/pull").json == {"status": "success"}


def test_the_page_gets_uses_and_removes_a_model(online, tab):
    server = online()
    tab.open(server)
    tab.click("#models-tab")
    tab.see("#catalogue .get")
    tab.click(f"[aria-label='Get {NAME}']")
    tab.see("#catalogue .use")
    assert names(server, "/api/tags") == [NAME]
    tab.click("#installed .remove")
    tab.click("#confirm")
    wait_until(lambda: not names(server, "/api/tags"))
