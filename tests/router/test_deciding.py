"""Where a reply is served, and what the caller sees on the way."""

import ctypes
import json

import numpy as np
import pytest
from router import hosting
from router.hosting import (
    ANSWER,
    BREAKS_LATE,
    END,
    HALF,
    HALF_SEEN,
    HANG,
    REQUEST,
    USAGE,
    Router,
    answers_in,
    event,
    said,
    status,
    words,
)
from support import library
from support.library import DONE, TOOL_CALL
from support.raw_images import RawImage
from support.vision_models import image_part, picture, write_vision_model

PHOTO = [image_part(picture(30, 30))]
ANY_TOOLS = [{"name": "send", "parameters": {"properties": {"to": {"type": "string"}}}}]
TOOLS = [
    {
        "name": "send",
        "parameters": {
            "properties": {"to": {"type": "string", "minLength": 99}},
            "required": ["to"],
        },
    }
]


def test_each_stage_can_hand_off(routed, ask, own):
    sure = routed(odds={})
    assert ask(sure) == ask(sure, restart=True) == ([own], "device", "confident")
    assert not sure.requests
    assert ask(routed()) == (["from afar"], "cloud", "difficult")
    assert ask(routed(odds={"opening": 50})) == (["from afar"], "cloud", "unsure")
    assert ask(routed(odds={"whole": 50})) == ([own], "device", "confident")
    assert ask(routed(odds={"whole": 50}), restart=True) == ([own, "from afar"], "cloud", "unsure")


def test_only_the_first_tokens_are_held(routed, model):
    session = library.Session(model)
    reply = routed(odds={}).start(session, **REQUEST | {"speculate": False, "logprobs": True})
    reply.next()
    prompt = len(model.render(**REQUEST)["tokens"])
    assert prompt + 7 == len(session)


def test_confidence_is_the_models_own(routed, model):
    """Here the log-odds are the mean surprise, of which log-probabilities give a second view."""
    router = routed(odds={"whole": {"bias": -30, "mean_surprise": 10}})
    request = REQUEST | {"top_logprobs": 16, "route": "local"}
    *events, (_, done) = router.start(library.Session(model), **request).events()
    surprises = []
    for kind, data in events:
        if kind == library.LOGPROBS:
            chances = [np.exp(rival["logprob"]) for rival in data["top_logprobs"]]
            surprises.append(np.log(sum(chances) / chances[0]))
    odds = 10 * np.mean(surprises) - 30
    assert 1 - done["route"]["confidence"] == pytest.approx(1 / (1 + np.exp(-odds)), rel=0.02)


def test_privacy_is_the_reason_given_even_without_a_cloud(model):
    with pytest.raises(library.SedumError, match="private"):
        library.Session(model).generate(**REQUEST, private=True, route="cloud")


def test_rules_keep_a_request_on_the_device(routed, ask, own):
    router = routed()
    assert ask(router, private=True) == ([own], "device", "private")
    assert ask(router, route="local") == ([own], "device", "asked")
    assert ask(router, response_format={"type": "regex", "regex": "ab"}) == (
        ["ab"],
        "device",
        "device_only",
    )
    router.set_online(False)
    assert ask(router, route="cloud") == ([own], "device", "offline")
    with pytest.raises(library.SedumError, match="context holds"):
        ask(router, messages=said("z" * 3000))
    router.set_online(True)
    with pytest.raises(library.SedumError, match="image_url"):
        ask(router, messages=said(PHOTO), private=True)
    for keys in ({}, {"ignore_eos": True}):
        with pytest.raises(library.SedumError, match="private"):
            ask(router, private=True, route="cloud", **keys)
    with pytest.raises(library.SedumError, match="top_p"):
        ask(router, top_p=7)
    assert not router.requests


def test_rules_send_what_the_device_cannot_take(routed, ask):
    router = routed(odds={})
    assert ask(router, messages=said("z" * 3000))[1:] == ("cloud", "too_long")
    assert ask(router, messages=said(PHOTO))[1:] == ("cloud", "unsupported_input")
    assert ask(router, route="cloud")[1:] == ("cloud", "asked")
    with pytest.raises(library.SedumError, match="context holds.*cannot be reached"):
        ask(routed(None), messages=said("z" * 3000))


def test_images_stay_with_a_model_that_sees_them(tmp_path):
    write_vision_model(tmp_path, "smolvlm")
    multimodal = library.Model(library.convert(tmp_path, tmp_path / "model.sedum"))
    router = Router(tmp_path, ANSWER, ANSWER).prepare(multimodal)

    def served(*parts, **keys):
        request = REQUEST | {"messages": [{"role": "user", "content": parts}]} | keys
        route = router.start(library.Session(multimodal), **request).events()[-1][1]["route"]
        return route["served_by"], route["code"]

    photo, raw = image_part(picture(30, 30)), RawImage(np.array(picture(30, 30)), 30)
    assert served(photo) == ("device", "image")
    assert served(image_part(raw.url)) == ("device", "device_only")
    with pytest.raises(library.SedumError, match="image handle"):
        served(image_part(raw.url), route="cloud")
    with pytest.raises(library.SedumError, match="TIFF"):
        served(photo, image_part("data:;base64,SUkqAAgAAAAAAAAAAAAAAA=="))
    with pytest.raises(library.SedumError, match="context"):
        served(photo, {"type": "text", "text": "long " * 20_000})
    assert not router.requests
    assert served(photo, route="cloud") == ("cloud", "asked")
    assert [part["type"] for part in router.requests[0]["messages"][0]["content"]] == ["image_url"]


def test_an_unfinished_call_is_handed_off(routed, ask):
    keys = {"tools": TOOLS, "tool_choice": "required", "max_tokens": 80}
    router = routed(hosting.calls(("send", {"to": "a" * 99})) + END, odds={})
    assert ask(router, **keys, restart=True)[1:] == ("cloud", "invalid_call")
    assert ask(router, **keys) == ([""], "cloud", "invalid_call")


def test_consent_sees_what_would_be_sent(routed, ask, own):
    questions = []
    router = routed(consent=lambda question: questions.append(question) or len(questions) > 1)
    assert ask(router) == ([own], "device", "no_consent") and not router.requests
    assert ask(router)[1] == "cloud"
    (sent,) = router.requests
    assert sent.pop("url") == questions[1]["url"] == "https://cloud.test/v1/chat/completions"
    assert sent.pop("headers")["Authorization"] == "Bearer sk-secret"
    assert sent == questions[1]["body"] and questions[1]["code"] == "difficult"
    assert (sent["model"], sent["seed"], sent["max_tokens"]) == ("big", 6, 20)


def test_the_budget_caps_each_reply_and_then_stops_them(routed, ask):
    router = routed(budget_tokens=280)
    served = [ask(router, max_tokens=None, stop="e")[1:] for _ in range(4)]
    assert served == [("cloud", "difficult")] * 3 + [("device", "budget")]
    limits = [request["max_tokens"] for request in router.requests]
    assert limits[0] < 280 and limits == [limits[0] - 50 * index for index in range(3)]
    assert router.describe()["used_tokens"] == 150 and ask(router)[1] == "cloud"


def test_thinking_that_is_only_in_the_total_is_charged(routed, ask):
    router = routed(words("a") + event(finish="stop", usage=USAGE | {"total_tokens": 700}))
    ask(router)
    assert router.describe()["used_tokens"] == 700


def test_going_offline_while_consent_is_asked_sends_nothing(routed, ask, own):
    router = routed(consent=lambda _: router.set_online(False) or True)
    assert ask(router) == ([own], "device", "offline") and not router.requests


def test_calls_are_read_as_gemini_streams_them(routed, model):
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    calls = [
        {"id": name, "function": {"name": "send", "arguments": f'{{"to": "{name}"}}'}}
        for name in "ab"
    ]
    stream = event({"tool_calls": [calls[0] | signed, calls[1]]}, "stop")
    router = routed(stream)
    *events, (_, done) = router.start(library.Session(model), **REQUEST, tools=ANY_TOOLS).events()
    assert [(kind, data["index"]) for kind, data in events] == [(TOOL_CALL, 0), (TOOL_CALL, 1)]
    assert done["finish_reason"] == "tool_calls"
    assert done["tool_calls"][0] == {"id": "a", "name": "send", "arguments": {"to": "a"}} | signed
    assert router.requests[0]["tools"] == [{"type": "function", "function": ANY_TOOLS[0]}]


def test_calls_without_ids_are_told_apart(routed, model):
    calls = [{"index": 0, "id": "", "function": {"name": "send", "arguments": "{}"}}] * 2
    router = routed(event({"tool_calls": calls}, "stop"))
    *_, (_, done) = router.start(library.Session(model), **REQUEST, tools=ANY_TOOLS).events()
    assert len({call["id"] for call in done["tool_calls"]}) == 2


PASSING_FAULTS = {
    "refused": None,
    "busy": status(429, Retry_After=0),
    "failing": status(503, "<html>"),
    "silent": [hosting.SILENCE],
    "cut": words("x"),
    "garbled": "data: {\n\n",
    "mistyped": event({"content": 7}),
    "error event": event(error={"message": "overloaded"}),
    "not a stream": '{"choices": []}',
    "empty": END,
    "aborted": words("x") + event(finish="abort"),
}


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_a_passing_fault_is_retried_unseen(routed, ask, fault):
    router = routed(PASSING_FAULTS[fault], ANSWER, timeout_seconds=2 if fault == "silent" else 0)
    assert ask(router) == (["from afar"], "cloud", "difficult")
    assert len(router.requests) == 2


@pytest.mark.parametrize(
    ("response", "attempts", "then"),
    [
        (None, 3, "cloud_down"),
        (status(429, Retry_After=600), 1, "cloud_down"),
        (status(401, '{"error": {"message": "sk-secret is wrong"}}'), 1, "cloud_down"),
        (status(307, Location="https://other.test/"), 1, "cloud_down"),
        (status(400, '[{"error": {"message": "too long"}}]'), 1, "cloud_failed"),
    ],
)
def test_a_lasting_fault_leaves_the_answer_to_the_device(
    routed, model, ask, own, response, attempts, then
):
    router = routed(response)
    events = router.start(library.Session(model), **REQUEST).events()
    route = events[-1][1]["route"]
    assert answers_in(events) == [own] and route["code"] == "cloud_failed"
    assert "cloud.test" in route["reason"] and "sk-secret" not in json.dumps(events)
    assert len(router.requests) == attempts and router.describe()["used_tokens"] == 0
    assert ask(router)[2] == then
    assert len(router.requests) == attempts + (then == "cloud_failed")


def test_an_error_event_that_blames_the_request_leaves_the_cloud_in_use(routed, ask):
    router = routed(event(error={"code": 400, "message": "too long"}), ANSWER)
    assert [ask(router)[2] for _ in range(2)] == ["cloud_failed", "difficult"]


def test_cancelling_a_second_attempt_reports_only_what_was_given(routed, model):
    def cancel():
        reply.cancel()

    router = routed(BREAKS_LATE, [words("x"), cancel, HANG])
    reply = router.start(library.Session(model), **REQUEST, restart=True)
    events = [reply.next() for _ in HALF]
    HALF_SEEN.release()
    assert answers_in(events + reply.events()) == [HALF, ""]


def test_the_deadline_ends_the_waiting(routed, ask, own):
    assert ask(routed([HANG], deadline_seconds=0.2, timeout_seconds=3600)) == (
        [own],
        "device",
        "cloud_failed",
    )


def test_two_answers_are_never_spliced(routed, ask, own):
    late = BREAKS_LATE
    with pytest.raises(library.SedumError, match="broke off") as raised:
        ask(routed(late, ANSWER))
    assert raised.value.kind == library.NETWORK
    assert ask(routed(late, ANSWER), restart=True)[0] == [HALF, "from afar"]
    assert ask(routed(late, status(400)), restart=True) == (
        [HALF, own],
        "device",
        "cloud_failed",
    )
    # What the device has said stands unless the cloud has something to put in its place.
    assert ask(routed(status(400), odds={"whole": 50}), restart=True)[0] == [own]
    assert ask(routed(late, status(400), odds={"whole": 50}), restart=True)[0] == [
        own,
        HALF,
        own,
    ]


def test_cancelling_ends_the_clouds_stream_and_the_router_outlives_its_handle(routed, model):
    router = routed([words(*"some"), HANG])
    reply = router.start(library.Session(model), **REQUEST)
    assert [reply.next()[1] for _ in range(4)] == list("some")
    router.release()
    assert not router.disposed
    reply.cancel()
    kind, done = reply.next()
    assert (kind, done["finish_reason"], done["text"]) == (DONE, "cancelled", "some")
    reply.release()
    assert len(router.disposed) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"url": "cloud.test"}, "https://"),
        ({"url": "https://a:b@cloud.test"}, "password"),
        ({"api_key": "a\r\nX: y"}, "control"),
    ],
)
def test_a_bad_setting_is_refused(tmp_path, options, words):
    with pytest.raises(library.SedumError, match=words):
        Router(tmp_path, **options)


def test_without_a_router_there_is_no_cloud(model, tmp_path):
    session = library.Session(model)
    assert session.generate(**REQUEST, route="auto")["route"]["code"] == "no_cloud"
    with pytest.raises(library.SedumError, match="no cloud is configured"):
        session.generate(**REQUEST, route="cloud")
    with pytest.raises(library.SedumError, match="not been prepared"):
        Router(tmp_path).start(session, **REQUEST)


def test_options_from_a_later_release_are_refused_and_disposed_of():
    class Later(hosting.RouterOptions):
        _fields_ = [("unknown", ctypes.c_size_t)]

    disposed = []
    given = library.options(Later, dispose=hosting.Dispose(disposed.append), context=7, unknown=1)
    with pytest.raises(library.SedumError, match="update the library"):
        library.create("router_create", given)
    assert disposed == [7]
