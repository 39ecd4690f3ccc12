"""What replies and transcriptions stream."""

from dataclasses import dataclass

from . import _abi
from ._native import RawEvent
from ._record import Record, load
from ._results import Segment


@dataclass(frozen=True)
class Text:
    """The next piece of the answer, in whole characters."""

    text: str


@dataclass(frozen=True)
class Reasoning:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True, kw_only=True)
class TokenLogprob(Record):
    token: str
    id: int | None
    logprob: float


@dataclass(frozen=True, kw_only=True)
class Logprob(TokenLogprob):
    """One token's log-probability, and its rivals'."""

    top_logprobs: list[TokenLogprob]


@dataclass(frozen=True, kw_only=True)
class ToolCallDelta(Record):
    """The next piece of a call's arguments. Its first also has the `id` and the `name`."""

    index: int
    id: str | None
    name: str | None
    arguments: str


@dataclass(frozen=True, kw_only=True)
class Restart(Record):
    """All earlier events are void, and another answer follows."""

    code: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Partial(Record):
    """The text since the last segment. It replaces the one before. `start` is in seconds."""

    text: str
    audio_ms: float
    start: float = 0.0


@dataclass(frozen=True, kw_only=True)
class AudioProgress(Record):
    """How much sound has been taken in, and what share of a file that is."""

    audio_ms: float
    share: float | None


@dataclass(frozen=True)
class UnknownEvent:
    """An event from an engine that is newer than this package."""

    kind: int
    data: bytes


Event = (
    Text
    | Reasoning
    | Logprob
    | ToolCallDelta
    | Restart
    | Segment
    | Partial
    | AudioProgress
    | UnknownEvent
)

_RECORDS: dict[int, type[Logprob | ToolCallDelta | Restart | Segment | Partial | AudioProgress]] = {
    _abi.SEDUM_EVENT_LOGPROBS: Logprob,
    _abi.SEDUM_EVENT_TOOL_CALL: ToolCallDelta,
    _abi.SEDUM_EVENT_RESTART: Restart,
    _abi.SEDUM_EVENT_SEGMENT: Segment,
    _abi.SEDUM_EVENT_PARTIAL: Partial,
    _abi.SEDUM_EVENT_PROGRESS: AudioProgress,
}


def decode(event: RawEvent) -> Event | None:
    """None for an event that is this package's business, and not the app's."""
    if event.kind == _abi.SEDUM_EVENT_TEXT:
        return Text(event.text.decode())
    if event.kind == _abi.SEDUM_EVENT_REASONING:
        return Reasoning(event.text.decode())
    if event.kind in _RECORDS:
        return load(_RECORDS[event.kind], event.json())
    if event.kind in (_abi.SEDUM_EVENT_STARTED, _abi.SEDUM_EVENT_CONSENT):
        return None
    return UnknownEvent(event.kind, event.text)
