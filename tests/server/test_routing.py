"""Which model and which side serve a request, and what the response says of that."""

import itertools
import shutil

import pytest
from server.client import chat, events_in, refusal
from support.vision_models import image_part, picture

SHORT = chat(max_tokens=12)


@pytest.fixture
def routed(serve, tiny_model, mock_cloud, calibration):
    """Starts a server whose router, unless told otherwise, would hand every request off."""

    def start(*options, **stages):
        fitted = calibration(**(stages or {"prompt": 50}))
        return serve(tiny_model, "--cloud-url", mock_cloud.url, "--calibration", fitted, *options)

    return start


def side_of(server, request, path="/v1/chat/completions"):
    response = server.ask(request, path)
    assert response.status == 200, response.body
    last = events_in(response.body)[-2] if request.get("stream") else response.json
    return last["route"]["served_by"]


def test_a_local_server_cannot_be_overridden(routed, mock_cloud):
    server = routed("--route", "local")
    extras = [{}, {"temperature": 0}, {"temperature": 0, "top_p": 1}, {"stream": True}]
    for route, extra in itertools.product([None, "auto", "cloud"], extras):
        assert side_of(server, SHORT | extra | ({"route": route} if route else {})) == "device"
    refusal(server.ask(chat([image_part(picture(8, 8))], route="cloud")), 400)
    refusal(server.ask(chat("z" * 5000, route="cloud")), 400)
    assert refusal(server.ask(SHORT | {"route": "moon"}), 400)["param"] == "route"
    assert not mock_cloud.bodies


def test_a_local_server_keeps_speech_too(serve, whisper_tiny, spoken, mock_cloud):
    cloud = ("--cloud-url", mock_cloud.url, "--cloud-speech-model", "ears", "--route", "local")
    create = serve(whisper_tiny, *cloud).openai().audio.transcriptions.create
    heard = create(model="whisper-1", file=spoken, extra_body={"route": "cloud"})
    assert heard.route["served_by"] == "device" and not mock_cloud.bodies


def test_a_cloud_server_sends_out_all_that_may_go(routed, mock_cloud):
    server = routed("--route", "cloud", prompt=-50)
    marked = {"messages": [{"role": "user", "content": "hi", "private": True}]}
    for stays in ({"route": "local"}, {"route": "auto"}, {"private": True}, {"ignore_eos": True}):
        assert side_of(server, SHORT | stays) == "device"
    assert side_of(server, SHORT | marked) == "device"
    assert side_of(server, {"prompt": "hi"}, "/v1/completions") == "device"
    refusal(server.ask(SHORT | marked | {"route": "cloud"}), 400)
    assert not mock_cloud.bodies
    for extra in ({}, {"temperature": 0}, {"stream": True}):
        assert side_of(server, SHORT | extra) == "cloud"


def test_a_cloud_is_told_nothing_of_the_client(routed, mock_cloud):
    request = SHORT | {"reasoning_effort": "high", "user": "ann", "prompt_cache_key": "ann"}
    routed().ask(request, Authorization="Bearer ann")
    (body,) = mock_cloud.bodies
    assert not any(word in body for word in (b"ann", b"seed", b"prompt_cache_key"))


def test_default_means_a_model_that_can_take_the_request(serve, tiny_model, tiny_multimodal):
    server = serve(tiny_model, tiny_multimodal[0], "--alias", "pet")
    pictured = chat([image_part(picture(8, 8))], max_tokens=1)
    for name in ({}, {"model": "default"}, {"model": "gpt-4o"}):
        assert server.ask(SHORT | name).json["model"] == "tiny"
        assert server.ask(pictured | name).json["model"] == "multimodal"
    for name in ("tiny", "pet"):
        refusal(server.ask(pictured | {"model": name}), 400)


@pytest.mark.parametrize("streams", [False, True])
def test_a_private_reply_that_is_sent_back_stays_private(routed, mock_cloud, streams):
    completions = routed().openai().chat.completions
    question = {"role": "user", "content": "my PIN is 4711"}
    asked = {"model": "default", "max_tokens": 6}
    first = asked | {"messages": [question], "extra_body": {"private": True}}
    if streams:
        with completions.stream(**first) as stream:
            for _ in stream:
                pass
            message = stream.current_completion_snapshot.choices[0].message
    else:
        message = completions.create(**first).choices[0].message
    assert message.private is True

    follow_up = {"role": "user", "content": "and?"}
    second = completions.create(**asked, messages=[question, message, follow_up])
    assert second.route["code"] == "private" and second.choices[0].message.private is True
    assert not mock_cloud.bodies
    public = completions.create(**asked, messages=[follow_up])
    assert public.route["served_by"] == "cloud"
    assert "private" not in public.choices[0].message.model_extra


def test_a_stream_says_who_serves_it_before_its_text(routed):
    def chunks_of(server, **keys):
        request = SHORT | {"stream": True, "temperature": 1, "seed": 5} | keys
        return events_in(server.ask(request).body)[:-2]

    def routes_in(chunks):
        texts = [chunk for chunk in chunks if chunk["choices"][0]["delta"].get("content")]
        assert all("route" not in chunk for chunk in texts[1:])
        return texts[0]["route"], {chunk["model"] for chunk in chunks}

    device = ({"served_by": "device", "model": None}, {"tiny"})
    cloud = ({"served_by": "cloud", "model": "big"}, {"big"})
    server = routed(whole=50)
    assert routes_in(chunks_of(server)) == device
    assert routes_in(chunks_of(server, route="cloud")) == cloud
    assert server.ask(SHORT | {"route": "cloud"}).json["model"] == "big"
    chunks = chunks_of(server, restart=True)
    (restart,) = (at for at, each in enumerate(chunks) if "restart" in each["choices"][0]["delta"])
    assert (routes_in(chunks[:restart]), routes_in(chunks[restart + 1 :])) == (device, cloud)


def test_a_server_answers_before_its_router_is_ready(serve, tiny_model, mock_cloud):
    """Under a ceiling, nothing is fitted until a request must be judged."""
    server = serve(tiny_model, "--cloud-url", mock_cloud.url, "--memory", "1G")

    def calibrations():
        return server.ask(None, "/api/status", method="GET").json["calibrations"]

    assert side_of(server, SHORT | {"private": True}) == "device" and calibrations() == []
    assert server.ask(SHORT).json["route"]["confidence"] is None
    assert [each["ready"] for each in calibrations()] == [False]


def test_with_no_cloud_nothing_is_fitted_while_a_request_waits(serve, tiny_model, tmp_path):
    server = serve(tiny_model, "--confidence", "--no-background-fit")
    route = server.ask(SHORT).json["route"]
    assert (route["code"], route["confidence"]) == ("no_cloud", None)
    assert not list(tmp_path.rglob("calibrations"))


def test_a_bad_calibration_beside_a_model_stops_the_server(sedum, tiny_model, tmp_path):
    copy = shutil.copy(tiny_model, tmp_path / "copy.sedum")
    (tmp_path / "copy.sedum.calibration.json").write_text("{")
    assert "copy.sedum.calibration.json" in sedum.fails("serve", copy, "--confidence", "--port", 0)


def test_answers_can_be_reported_and_the_router_refitted(serve, tiny_model, calibration):
    server = serve(tiny_model, "--calibration", calibration(whole=0))
    for index in range(12):
        route = server.ask(chat(f"{index} " + "z" * 9 * (index % 2), max_tokens=4)).json["route"]
        report = {"id": route["id"], "right": index % 2 == 0}
        assert server.ask(report, "/v1/router/reports").json == report
    assert route["confidence"] == 0.5
    assert server.ask({"model": "tiny"}, "/v1/router/refit").json == {"reports": 12}
    assert server.ask(chat("1 zzzzzzzzz", max_tokens=4)).json["route"]["confidence"] < 0.5
    refusal(server.ask({"id": "none", "right": True}, "/v1/router/reports"), 404)
    assert refusal(server.ask({"id": route["id"]}, "/v1/router/reports"), 400)["param"] == "right"
    refusal(serve(tiny_model).ask(report, "/v1/router/reports"), 400)
