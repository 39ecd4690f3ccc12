"""What holds in every dialect. tests/clients has their makers' own clients."""

import copy
import json
import random
import re

import pytest
from router.hosting import END, event
from server import mock_cloud as cloud_module
from server.dialects import COUNT, DIALECTS, said_by

SAMPLED = {"temperature": 1, "seed": 3}
ENDLESS = {"properties": {"a": {"type": "string", "minLength": 900}}, "required": ["a"]}
ONE_CALL = {"parallel_tool_calls": False}
each_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@each_dialect
@whole_and_streamed
@pytest.mark.parametrize("rules", [{}, {"tool": COUNT}, {"schema": COUNT}], ids=str)
def test_the_same_request_gets_the_same_answer(tiny_server, dialect, stream, rules):
    def answer(asked, is_streamed):
        request = asked.request("why?", 200 if rules else 9, **rules) | SAMPLED | ONE_CALL
        return said_by(tiny_server, asked, request, is_streamed)

    expected = answer(DIALECTS["chat"], False)
    assert expected.text or expected.calls
    assert answer(dialect, stream) == expected


@each_dialect
def test_a_call_that_was_cut_off_cannot_be_run(tiny_server, dialect):
    request = dialect.request("a", 80, tool=ENDLESS)
    assert not said_by(tiny_server, dialect, request).calls
    if dialect in (DIALECTS["responses"], DIALECTS["ollama"]):
        assert not said_by(tiny_server, dialect, request, stream=True).calls


def test_every_route_has_the_access_checks_and_limits(serve, tiny_model):
    server = serve(tiny_model, "--api-key", "secret")
    others = "/v1/messages/count_tokens /v1/responses/input_tokens /api/generate /api/embed"
    others += " /api/embeddings /api/show /api/pull /api/delete"
    posts = [dialect.path for dialect in DIALECTS.values()] + others.split()
    key = {"x_api_key": "secret"}
    for path in [*posts, "/api/tags", "/api/ps", "/api/version", "/v1/responses/resp_1"]:
        asking = ({} if path in posts else None, path, "DELETE" if "delete" in path else None)
        assert server.ask(*asking).status == 401, path
        assert server.ask(*asking, x_api_key="wrong").status == 401, path
        assert server.ask(*asking, **key, Host="evil.test").status == 403, path
        assert server.ask(*asking, **key, Origin="https://evil.test").status == 403, path
        assert server.ask(*asking, **key).status not in (401, 403), path
        if path in posts:
            assert server.ask(*asking, **key, Content_Length=str(65 << 20)).status == 413, path


def test_an_error_has_the_shape_of_its_route(tiny_server):
    def error(name):
        response = tiny_server.ask(
            DIALECTS[name].request("a", 1) | {"model": "x"}, DIALECTS[name].path
        )
        assert response.status == 404
        return response.json["error"]

    assert error("responses")["code"] == "model_not_found"
    assert error("messages") == {"type": "not_found_error", "message": error("ollama")}


@pytest.fixture
def cloud_server(serve, tiny_model, mock_cloud):
    return serve(tiny_model, "--cloud-url", mock_cloud.url, "--route", "cloud")


@each_dialect
@whole_and_streamed
def test_a_clouds_mixed_calls_come_out_whole(cloud_server, monkeypatch, dialect, stream):
    def piece(index, arguments, **first):
        function = {"arguments": arguments} | ({"name": "f"} if first else {})
        return event({"tool_calls": [{"index": index, "function": function, **first}]})

    pieces = [piece(0, '{"to"', id="a"), piece(1, '{"to"', id="b"), piece(0, ": 3}")]
    monkeypatch.setattr(cloud_module, "ANSWER", "".join([*pieces, piece(1, ": 5}"), END]))
    said = said_by(cloud_server, dialect, dialect.request("a", 99, tool=COUNT), stream)
    assert said.calls == [("f", {"to": 3}), ("f", {"to": 5})]


EARLIER_CALLS = {
    "messages": {"content": [{"type": "tool_use", "id": "1", "name": "f", "input": {"to": 3}}]},
    "ollama": {"tool_calls": [{"function": {"name": "f", "arguments": {"to": 3}}}]},
}


@pytest.mark.parametrize("name", EARLIER_CALLS)
def test_an_earlier_call_keeps_its_arguments(cloud_server, mock_cloud, name):
    request = DIALECTS[name].request("a", 5)
    request["messages"] += [{"role": "assistant"} | EARLIER_CALLS[name], *request["messages"]]
    said_by(cloud_server, DIALECTS[name], request)
    [call] = json.loads(mock_cloud.bodies[0])["messages"][1]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"to": 3}


NEXT_TURNS = {
    "responses": lambda answer: [
        {"input": [*answer["output"], {"role": "user", "content": "and?"}]},
        {"input": "and?", "previous_response_id": answer["id"]},
        {"input": [{"id": answer["output"][0]["id"]}, {"role": "user", "content": "and?"}]},
    ],
    "messages": lambda answer: [
        {
            "messages": [
                {"role": "assistant", "content": answer["content"]},
                {"role": "user", "content": "and?"},
            ]
        }
    ],
    "ollama": lambda answer: [
        {"messages": [answer["message"], {"role": "user", "content": "and?"}]}
    ],
}


@pytest.mark.parametrize("name", NEXT_TURNS)
@pytest.mark.parametrize("is_cut_call", [False, True])
def test_a_private_reply_keeps_its_conversation_on_the_device(
    cloud_server, mock_cloud, name, is_cut_call
):
    dialect = DIALECTS[name]
    request = dialect.request("secret", 5) | SAMPLED | {"stream": False, "ignore_eos": True}
    first = dialect.request("secret", 45, tool=ENDLESS) if is_cut_call else request
    answer = cloud_server.ask(first | {"private": True, "stream": False}, dialect.path).json
    for turn in NEXT_TURNS[name](answer):
        assert cloud_server.ask(request | turn, dialect.path).json["private"]
    assert not mock_cloud.bodies
    assert said_by(cloud_server, dialect, request | {"ignore_eos": None}).text


def turns(dialect, *messages):
    """A request whose history is only roles and texts, as a framework rebuilds it."""
    history = [{"role": role, "content": text} for role, text in messages]
    return dialect.request("", 5) | {
        "input" if "responses" in dialect.path else "messages": history
    }


def stays(server, dialect, request, **headers):
    answer = server.ask(request | {"stream": False}, dialect.path, **headers).json
    assert answer["private"] == (answer["route"]["served_by"] == "device")
    return answer["private"]


@each_dialect
@whole_and_streamed
@pytest.mark.parametrize("tokens", [5, 120])
def test_a_private_reply_is_known_without_its_mark(cloud_server, dialect, stream, tokens):
    first = dialect.request("secret", tokens) | SAMPLED | {"private": True, "ignore_eos": True}
    text = said_by(cloud_server, dialect, first, stream).text
    history = [("user", "secret"), ("assistant", f"{text}\n"), ("user", "and?")]
    for later in DIALECTS.values():
        assert stays(cloud_server, later, turns(later, *history) | {"user": "ann"})
    assert not stays(cloud_server, dialect, turns(dialect, *history), Authorization="Bearer bob")
    history[1] = ("assistant", text[::-1] + "!")
    assert not stays(cloud_server, dialect, turns(dialect, *history))
    quoted = turns(dialect, ("user", f"Sum this up.\nAI: {text[:-1]}"))
    assert stays(cloud_server, dialect, quoted) == (tokens > 64)


@whole_and_streamed
def test_a_private_call_is_known_by_its_id_or_its_content(cloud_server, stream):
    chat, ollama = DIALECTS["chat"], DIALECTS["ollama"]
    first = ollama.request("secret", 200, tool=COUNT) | SAMPLED | ONE_CALL | {"private": True}
    said = said_by(cloud_server, ollama, first, stream)
    [(name, arguments)] = said.calls
    [identifier] = re.findall(r"call_\w+", said.raw)

    def history(**call):
        made = {"role": "assistant", "content": "", "tool_calls": [call]}
        result = {"role": "tool", "content": "done"}
        return {"messages": [{"role": "user", "content": "secret"}, made, result]}

    same, other = {"name": name, "arguments": arguments}, {"name": name, "arguments": {"to": 4}}
    assert stays(cloud_server, ollama, ollama.request("", 5) | history(function=same))
    assert stays(
        cloud_server, ollama, ollama.request("", 5) | history(id=identifier, function=other)
    )
    assert not stays(cloud_server, ollama, ollama.request("", 5) | history(function=other))
    spaced = {"name": name, "arguments": json.dumps(arguments, indent=2)}
    assert stays(cloud_server, chat, chat.request("", 5) | history(id="1", function=spaced))


@each_dialect
def test_a_mark_counts_in_metadata(cloud_server, dialect):
    def marked(mark):
        return dialect.request("a", 5) | {"metadata": {"private": mark, "user_id": "ann"}}

    for mark in (True, "true", False, "false"):
        assert stays(cloud_server, dialect, marked(mark)) == (mark in (True, "true"))
    refused = cloud_server.ask(marked("yes"), dialect.path)
    assert refused.status == 400 and b"metadata.private" in refused.body


def test_a_mark_counts_on_a_reference_and_among_ollamas_options(tiny_server):
    short = {"max_output_tokens": 1, "stream": False}
    (item,) = tiny_server.ask(short | {"input": "a"}, "/v1/responses").json["output"]
    items = [{"id": item["id"], "private": True}, {"role": "user", "content": "a"}]
    assert tiny_server.ask(short | {"input": items}, "/v1/responses").json["private"]
    marks = {"prompt": "a", "private": False, "options": {"private": True}}
    assert tiny_server.ask(short | marks, "/api/generate").json["private"]


def places_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places_in(value[key], (*path, key))


HISTORIES = {
    "chat": {"functions": [], "reasoning": {"effort": "low"}, "keep_alive": "1h"},
    "responses": {
        "instructions": "a",
        "include": ["a"],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "a"}]},
            {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "a"},
        ],
    },
    "messages": {
        "system": [{"type": "text", "text": "a"}],
        "metadata": {"user_id": "a"},
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f"}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]},
        ],
    },
    "ollama": {
        "messages": [
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]},
            {"role": "tool", "tool_name": "f", "content": "a", "images": []},
        ],
    },
}


@pytest.mark.parametrize("name", DIALECTS)
def test_no_wrong_value_is_the_servers_fault(serve, tiny_model, name):
    server, dialect = serve(tiny_model, "--context", 900), DIALECTS[name]
    request = dialect.request("a", 1, COUNT, COUNT) | HISTORIES[name] | {"stream": False}
    assert server.ask(request, dialect.path).status == 200
    dice = random.Random(0)
    for *parents, key in places_in(request):
        for wrong in dice.sample([None, 1, "x", True, [], [1], {}, [{}], {"type": 1}], 3):
            holder = body = copy.deepcopy(request)
            for parent in parents:
                holder = holder[parent]
            holder[key] = wrong
            response = server.ask(body, dialect.path)
            assert response.status < 500, (json.dumps(body), response.body)
