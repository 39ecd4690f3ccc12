"""Requests. The engine checks them, so keys that it gains later pass through."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._image import Image
from ._schema import Message, adapter, plain_schema, pydantic_schema
from ._tools import ToolLike, definition_of

Messages = str | Sequence[Message | Mapping[str, Any]]


class _Routed(TypedDict, total=False):
    route: Literal["auto", "local", "cloud"]
    private: bool
    extra: Mapping[str, Any]


class ChatOptions(_Routed, total=False):
    """The keys of a request, as docs/reference/api.md has them, and two more.

    `schema` is a JSON Schema, or a type such as a Pydantic model, for the answer to fit. `extra`
    has keys that are not listed here.
    """

    prompt: str | Sequence[int]
    schema: type[Any] | Mapping[str, Any]
    response_format: Mapping[str, Any]
    tools: Sequence[ToolLike]
    tool_choice: Literal["auto", "none", "required"] | Mapping[str, Any]
    parallel_tool_calls: bool
    restart: bool
    show_sent: bool
    prompt_cache_key: str | None
    adapter: str | None
    reasoning_effort: str | None
    chat_template_kwargs: Mapping[str, Any]
    truncation: Literal["auto", "disabled"]
    max_tokens: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float]
    seed: int | None
    logprobs: bool
    top_logprobs: int
    speculate: bool


class SpeechOptions(_Routed, total=False):
    """The keys of a request for speech, as in docs/reference/speech.md. `extra` has any others."""

    language: str | None
    translate: bool
    prompt: str | None
    timestamps: bool
    partials: bool
    pause: float | None
    min_confidence: float | None


def flatten(options: Mapping[str, Any]) -> dict[str, Any]:
    request = dict(options)
    request.update(request.pop("extra", None) or {})
    return request


def chat_request(
    messages: Messages | None, options: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Image]]:
    """The request, and the images that must outlive the engine's reading of it."""
    request = dict(options)
    images: list[Image] = []
    if isinstance(messages, str):
        request["messages"] = [{"role": "user", "content": messages}]
    elif messages is not None:
        request["messages"] = [_message(message, images) for message in messages]
    if request.get("tools") is not None:
        request["tools"] = [definition_of(tool) for tool in request["tools"]]
    if (schema := request.pop("schema", None)) is not None:
        if request.get("response_format") is not None:
            raise TypeError("give `schema` or `response_format`, not both")
        json_schema = {"name": "answer", "schema": _schema_of(schema)}
        request["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return flatten(request), images


def _schema_of(schema: object) -> object:
    if isinstance(schema, Mapping):
        return schema
    plain = plain_schema(schema)
    return pydantic_schema(adapter(schema)) if plain is None else plain


def _message(message: Mapping[str, Any], images: list[Image]) -> Mapping[str, Any]:
    if not isinstance(message, Mapping):
        raise TypeError(f"a message is a dict with a role, not {type(message).__name__}")
    content = message.get("content")
    if isinstance(content, str) or not isinstance(content, Sequence):
        return message
    images.extend(part for part in content if isinstance(part, Image))
    return {**message, "content": [_part(part) for part in content]}


def _part(part: object) -> object:
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": part.url}}
    return {"type": "text", "text": part} if isinstance(part, str) else part
