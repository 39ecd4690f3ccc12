"""What replies and transcriptions end with."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from ._record import Record
from ._schema import Message, adapter

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ToolCall(Record):
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Usage(Record):
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


@dataclass(frozen=True, kw_only=True)
class Timings(Record):
    first_token_ms: float
    prefill_ms: float
    prefill_tps: float
    decode_tps: float


@dataclass(frozen=True, kw_only=True)
class Route(Record):
    """Where an answer came from, "device" or "cloud" (or for speech "both"), and why.

    `id` is for `Router.report`, and only an answer of the device's with a confidence has one.
    `sent` is the body that left the device, if the request had `show_sent`.
    """

    served_by: str
    code: str
    reason: str
    confidence: float | None
    model: str | None
    id: str | None = None
    sent: str | None = None


@dataclass(frozen=True, kw_only=True)
class Completion(Record):
    """A whole reply. `finish_reason` is such as "stop", "tool_calls", "length" or "cancelled"."""

    text: str
    reasoning: str | None
    tool_calls: list[ToolCall]
    finish_reason: str
    context_full: bool
    dropped_messages: int
    seed: int | None
    usage: Usage
    timings: Timings
    route: Route
    private: bool = False

    @property
    def message(self) -> Message:
        """The reply, as the next message of its conversation. It is private if the request was."""
        message: Message = {"role": "assistant", "content": self.text}
        if self.private:
            message["private"] = True
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [_as_history(call) for call in self.tool_calls]
        return message

    def parse(self, schema: type[T]) -> T:
        """The text as a Pydantic model, or as any other type that Pydantic can validate."""
        parsed: T = adapter(schema).validate_json(self.text)
        return parsed


def _as_history(call: ToolCall) -> dict[str, Any]:
    # Some clouds want their own additions back.
    rest = {key: value for key, value in call.raw.items() if key not in ("name", "arguments")}
    function = {"name": call.name, "arguments": call.arguments}
    return rest | {"id": call.id, "type": "function", "function": function}


@dataclass(frozen=True, kw_only=True)
class Word(Record):
    word: str
    start: float
    end: float


@dataclass(frozen=True, kw_only=True)
class Segment(Record):
    """Final text that was heard. Times are in seconds.

    `no_speech` is Whisper's probability that there was no speech. A high `compression_ratio` shows
    that the text repeats itself.
    """

    text: str
    start: float
    end: float
    language: str | None
    words: list[Word]
    route: Route
    no_speech: float | None = None
    compression_ratio: float = 0.0


@dataclass(frozen=True, kw_only=True)
class TimeRange(Record):
    """In seconds."""

    start: float
    end: float


@dataclass(frozen=True, kw_only=True)
class Transcript(Record):
    """`text` is None for live sound. `damage` says what was wrong with a file, if anything.

    `untranscribed` has the times of any speech that the text lacks.
    """

    text: str | None
    segments: list[Segment]
    language: str | None
    duration: float
    finish_reason: str
    damage: str | None
    untranscribed: list[TimeRange] = field(default_factory=list)
    route: Route
