"""The server under a ceiling: it queues, makes room, and counts what it allocates itself."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli.harness import named_ceiling, wait_until
from media.pictures import noise, saved
from server.client import chat, events_in, refusal, text_in
from support.checkpoints import write_checkpoint
from support.vision_models import image_part

SAMPLED = {"ignore_eos": True, "temperature": 1}


@pytest.fixture(scope="module")
def heavy_model(sedum_binary, tmp_path_factory):
    """It is quick, but its KV cache takes about a mebibyte for each 64 tokens."""
    folder = tmp_path_factory.mktemp("heavy")
    write_checkpoint(folder, num_key_value_heads=6, head_dim=128, num_hidden_layers=3)
    path = folder / "heavy.sedum"
    subprocess.run([sedum_binary, "convert", folder, "--cache", "f32", "-o", path], check=True)
    return path


@pytest.fixture
def ceiling_for(sedum, heavy_model):
    """The mebibytes that hold one conversation of so many tokens, and not two."""

    def measure(tokens):
        least = sedum.json("info", heavy_model, "--context", tokens)["memory"]
        return -(-least["least_ceiling_bytes"] >> 20) + 4

    return measure


def all_at_once(server, requests, path="/v1/chat/completions"):
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda request: server.ask(request, path), requests))


def test_prompts_that_fit_one_at_a_time_wait_their_turn(serve, heavy_model, ceiling_for):
    ceiling = ceiling_for(320)
    server = serve(heavy_model, "--memory", f"{ceiling}M")
    requests = [chat(f"{index}" * 260, max_tokens=2) for index in range(8)]
    assert [response.status for response in all_at_once(server, requests)] == [200] * 8
    assert server.peak_mebibytes() < ceiling


def test_replies_that_outgrow_the_room_together_are_whole(serve, heavy_model, ceiling_for):
    requests = [
        chat(f"{index}", max_tokens=280, seed=index, stream=index > 0, **SAMPLED)
        for index in range(4)
    ]
    unseeded = chat(max_tokens=280, stream=True, **SAMPLED)

    def texts(responses):
        whole = responses[0].json["choices"][0]["message"]["content"]
        return [whole, *(text_in(response.body) for response in responses[1:])]

    expected = texts(all_at_once(serve(heavy_model), requests))
    ceiling = ceiling_for(320)
    server = serve(heavy_model, "--memory", f"{ceiling}M", "--parallel", 6)
    assert texts(all_at_once(server, [*requests, unseeded, unseeded]))[:4] == expected
    assert server.peak_mebibytes() < ceiling


def test_a_reply_that_fills_the_ceiling_ends_at_its_length(serve, heavy_model, ceiling_for):
    server = serve(heavy_model, "--memory", f"{ceiling_for(128)}M")
    last = events_in(server.ask(chat(stream=True, **SAMPLED)).body)[-2]
    assert last["choices"][0]["finish_reason"] == "length"
    long = chat("0" * 500, max_tokens=2)
    least = re.search(r"would do is (\d+) MiB", refusal(server.ask(long), 400)["message"])[1]
    assert serve(heavy_model, "--memory", f"{least}M").ask(long).status == 200


def test_idle_models_make_way(serve, heavy_model, ceiling_for, tmp_path):
    models = [shutil.copy(heavy_model, tmp_path / f"{name}.sedum") for name in "abcdef"]
    ceiling = ceiling_for(320)
    server = serve(*models, "--memory", f"{ceiling}M")
    requests = [chat("0" * 260, model=name, max_tokens=2) for name in "abcdefa"]
    responses = [server.ask(request) for request in requests]
    assert [each.body for each in responses if each.status != 200] == []
    loaded = [model["id"] for model in server.status()["models"] if model["loaded"]]
    assert "a" in loaded and "b" not in loaded
    assert [each.body for each in all_at_once(server, requests) if each.status != 200] == []
    assert server.peak_mebibytes() < ceiling


def test_what_could_never_fit_is_refused_without_waiting(serve, endless_model):
    server = serve(endless_model, "--memory", "60M", "--parallel", 1)
    running = server.send(chat(ignore_eos=True))
    wait_until(lambda: server.load() == (1, 0))
    response = server.ask(chat("a" * 30_000_000))
    error = refusal(response, 503)
    assert error["code"] == "out_of_memory" and response.getheader("Retry-After") is None
    assert int(re.search(r"least that would do is (\d+) MiB", error["message"])[1]) > 60
    assert server.load() == (1, 0) and server.peak_mebibytes() < 60
    running.close()


@pytest.mark.parametrize("ceiling", [60, None])
def test_eight_photos_at_once_keep_to_the_ceiling_and_leave_nothing(
    serve, tiny_multimodal, ceiling
):
    photo = saved(noise(2600, 1950), "JPEG", quality=92)
    assert len(photo) > 4_500_000
    server = serve(tiny_multimodal[0], *(["--memory", f"{ceiling}M"] if ceiling else []))
    before = server.private_kilobytes()
    responses = all_at_once(server, [chat([image_part(photo)], max_tokens=2)] * 8)
    assert [response.status for response in responses] == [200] * 8, responses[0].body
    assert ceiling is None or server.peak_mebibytes() < ceiling
    assert server.private_kilobytes() < before + 20 * 1024


def test_the_first_ceiling_does_for_a_body_that_is_too_large_to_parse(serve, tiny_multimodal):
    request = chat([image_part(saved(noise(2000, 1500), "JPEG", quality=92))], max_tokens=2)
    refused = serve(tiny_multimodal[0], "--memory", "20M").ask(request)
    ceiling = named_ceiling(refusal(refused, 503)["message"])
    assert serve(tiny_multimodal[0], "--memory", f"{ceiling}M").ask(request).status == 200


def test_the_first_ceiling_has_room_for_libcurl(serve, sedum, tiny_model, fitted, mock_cloud):
    options = (tiny_model, "--cloud-url", mock_cloud.url, "--calibration", fitted)
    ceiling = named_ceiling(sedum.fails("serve", *options, "--memory", "16M"))
    assert serve(*options, "--memory", f"{ceiling}M").ask(chat(max_tokens=2)).status == 200


def test_large_responses_keep_to_the_ceiling(serve, tiny_embedder, tiny_model):
    server = serve(tiny_embedder[0], tiny_model, "--memory", "28M")
    for response in all_at_once(server, [{"input": ["a"] * 2048}] * 4, "/v1/embeddings"):
        assert len(response.json["data"]) == 2048
    request = chat(max_tokens=150, logprobs=True, top_logprobs=20, **SAMPLED)
    for response in all_at_once(server, [request] * 4):
        assert response.json["usage"]["completion_tokens"] == 150
    assert refusal(server.ask(request | {"n": 128}), 503)["code"] == "out_of_memory"
    assert server.peak_mebibytes() < 28


def test_waiting_requests_leave_room_for_the_one_that_runs(serve, heavy_model, ceiling_for):
    ceiling = ceiling_for(64)
    server = serve(heavy_model, "--memory", f"{ceiling}M")
    responses = all_at_once(server, [chat(max_tokens=8, **SAMPLED)] * 60)
    assert [response.status for response in responses] == [200] * 60
    assert server.peak_mebibytes() < ceiling


def test_a_request_that_could_have_room_is_not_sent_to_the_cloud(
    serve, sedum, heavy_model, ceiling_for, examples, mock_cloud, tmp_path
):
    fit = ("--data", examples, "--max-tokens", 2, "--cloud-share", 0, "-o", tmp_path / "fit.json")
    sedum.run("calibrate", heavy_model, *fit)
    cloud = ("--cloud-url", mock_cloud.url, "--calibration", tmp_path / "fit.json")
    libcurl = 11
    server = serve(heavy_model, "--memory", f"{ceiling_for(320) + libcurl}M", *cloud)
    for index in range(3):
        route = server.ask(chat(f"{index}" * 260, max_tokens=2)).json["route"]
        assert route["code"] not in ("no_memory", "device_failed")


def test_no_reply_is_cut_short_by_others_while_two_models_are_open(
    serve, heavy_model, tiny_model, ceiling_for
):
    server = serve(heavy_model, tiny_model, "--memory", f"{ceiling_for(640)}M")
    asked = [
        chat(f"{index}", max_tokens=300, **SAMPLED | {"ignore_eos": True}) for index in range(4)
    ]
    assert [each.json["usage"]["completion_tokens"] for each in all_at_once(server, asked)] == [
        300
    ] * 4


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_that_outgrows_the_ceiling_alone_ends_with_length(
    serve, heavy_model, ceiling_for, stream
):
    server = serve(heavy_model, "--memory", f"{ceiling_for(640)}M")
    schema = {"name": "long", "schema": {"type": "string", "minLength": 50_000}}
    format = {"type": "json_schema", "json_schema": schema}
    response = server.ask(chat(response_format=format, stream=stream))
    assert b'"finish_reason":"length"' in response.body, response.body[-300:]


def test_long_stop_strings_are_refused(serve, tiny_model):
    server = serve(tiny_model, "--memory", "60M")
    assert "bytes in all" in refusal(server.ask(chat(stop="x" * 6_000_000)), 400)["message"]
    assert server.peak_mebibytes() < 60
