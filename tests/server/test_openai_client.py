"""OpenAI's own client and types, against a real model."""

import json
from typing import Literal

import openai
import pydantic
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from server.client import chat, events_in

CAPITAL = chat("What is the capital of France?", model="smol")


class Weather(pydantic.BaseModel):
    """Gives the weather in a city."""

    city: str = pydantic.Field(max_length=30)
    unit: Literal["celsius", "fahrenheit"]


class Person(pydantic.BaseModel):
    name: str
    age: int
    home: Weather | None


WEATHER = chat("What is the weather in Paris, in celsius?", model="smol") | {
    "tools": [openai.pydantic_function_tool(Weather)],
    "tool_choice": "required",
    "parallel_tool_calls": False,
}


@pytest.fixture
def client(smol_server):
    return smol_server.openai()


def test_the_stream_helper_gathers_the_plain_answer(client):
    plain = client.chat.completions.create(**CAPITAL, logprobs=True, top_logprobs=2)
    assert "Paris" in plain.choices[0].message.content
    options = {"logprobs": True, "top_logprobs": 2, "stream_options": {"include_usage": True}}
    with client.chat.completions.stream(**CAPITAL, **options) as stream:
        pieces = [event.delta for event in stream if event.type == "content.delta"]
        final = stream.get_final_completion()
    assert len(pieces) > 3 and "".join(pieces) == plain.choices[0].message.content
    assert final.choices[0].finish_reason == "stop"
    assert final.choices[0].logprobs.content == plain.choices[0].logprobs.content
    assert "".join(each.token for each in final.choices[0].logprobs.content) == "".join(pieces)
    assert final.usage.prompt_tokens_details.cached_tokens == final.usage.prompt_tokens - 1


def test_the_parse_helper_gives_an_object(client):
    request = chat("Ann is 31 years old. Describe her in JSON.", model="smol")
    parsed = client.chat.completions.parse(**request, response_format=Person)
    person = parsed.choices[0].message.parsed
    assert (person.name, person.age) == ("Ann", 31)
    with client.chat.completions.stream(**request, response_format=Person) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == person
    with pytest.raises(openai.LengthFinishReasonError):
        client.chat.completions.parse(**request, response_format=Person, max_completion_tokens=4)


def test_a_call_is_parsed_streamed_and_answered(client):
    choice = client.chat.completions.parse(**WEATHER).choices[0]
    (call,) = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls" and choice.message.content is None
    assert call.function.parsed_arguments == Weather(city="Paris", unit="celsius")

    with client.chat.completions.stream(**WEATHER) as stream:
        kind = "tool_calls.function.arguments.delta"
        pieces = [event.arguments_delta for event in stream if event.type == kind]
    assert len(pieces) > 3 and "".join(pieces) == call.function.arguments

    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 23 degrees in Paris."}
    messages = [*WEATHER["messages"], choice.message, result]
    answer = client.chat.completions.create(model="smol", messages=messages, max_tokens=60)
    assert "23" in answer.choices[0].message.content


def test_streamed_calls_have_indices_and_ids(client, smollm2_checkpoint):
    # The bias keeps the list of calls from ending.
    vocabulary = json.loads((smollm2_checkpoint / "tokenizer.json").read_text())["model"]["vocab"]
    bias = {str(token): -100 for spelling, token in vocabulary.items() if "]" in spelling}
    request = WEATHER | {"parallel_tool_calls": True, "logit_bias": bias, "max_tokens": 70}
    calls = {}
    for chunk in client.chat.completions.create(**request, stream=True):
        for piece in chunk.choices[0].delta.tool_calls or []:
            assert (piece.id is None) == (piece.index in calls)
            call = calls.setdefault(piece.index, {"id": piece.id, "arguments": ""})
            call["arguments"] += piece.function.arguments
    assert calls[0]["id"] != calls[1]["id"]
    assert all(Weather.model_validate_json(calls[index]["arguments"]) for index in (0, 1))


def test_a_call_that_is_cut_off_cannot_be_run_but_can_be_sent_back(client):
    choice = client.chat.completions.create(**WEATHER, max_tokens=17).choices[0]
    assert choice.finish_reason == "length" and not choice.message.tool_calls
    cut = {"id": "a", "type": "function", "function": {"name": "Weather", "arguments": '{"ci'}}
    history = [{"role": "assistant", "tool_calls": [cut]}, {"role": "user", "content": "Again."}]
    request = WEATHER | {"messages": WEATHER["messages"] + history}
    assert client.chat.completions.create(**request).choices[0].finish_reason == "tool_calls"


def test_text_is_completed(client):
    request = {"model": "smol", "prompt": ["The capital of France is", "1, 2, 3,"], "max_tokens": 3}
    plain = client.completions.create(**request, n=2, logprobs=1)
    assert [choice.index for choice in plain.choices] == [0, 1, 2, 3]
    assert "Paris" in plain.choices[1].text and plain.choices[2].text.startswith(" 4")
    assert "".join(plain.choices[0].logprobs.tokens) == plain.choices[0].text
    assert plain.usage.completion_tokens == 12
    texts = ["", ""]
    for chunk in client.completions.create(**request, echo=True, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    assert texts[1] == request["prompt"][1] + plain.choices[2].text


def test_responses_satisfy_the_clients_types(smol_server):
    """The client itself builds its objects without checking them."""
    for request in (CAPITAL | {"logprobs": True, "top_logprobs": 1}, WEATHER):
        ChatCompletion.model_validate(smol_server.ask(request).json, strict=True)
        *chunks, end = events_in(smol_server.ask(request | {"stream": True}).body)
        assert end == "data: [DONE]"
        assert len({ChatCompletionChunk.model_validate(c, strict=True).id for c in chunks}) == 1
    body = smol_server.ask({"prompt": "Once", "logprobs": 2}, "/v1/completions").json
    assert Completion.model_validate(body, strict=True).usage.completion_tokens == 16


def test_errors_are_the_clients_own(client):
    assert [model.id for model in client.models.list()] == ["smol"]
    with pytest.raises(openai.NotFoundError, match="choose from smol") as raised:
        client.chat.completions.create(**CAPITAL | {"model": "../smol"})
    assert raised.value.code == "model_not_found"
    with pytest.raises(openai.BadRequestError, match="context holds 8192") as raised:
        client.chat.completions.create(
            **chat(json.dumps(list(range(3000))), model="smol"), stream=True
        )
    assert raised.value.code == "context_length_exceeded"
