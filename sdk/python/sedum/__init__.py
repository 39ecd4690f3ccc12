"""Sedum, an on-device AI engine: chat, vision, speech, embeddings and retrieval."""

from ._descriptions import (
    CalibrationState,
    CatalogueEntry,
    Device,
    MemoryUse,
    ModelInfo,
    RouterInfo,
    StoredModel,
)
from ._errors import SedumError
from ._events import (
    AudioProgress,
    Event,
    Logprob,
    Partial,
    Reasoning,
    Restart,
    Text,
    TokenLogprob,
    ToolCallDelta,
    UnknownEvent,
)
from ._image import Image
from ._index import AddReport, Document, Grounded, Index, IndexInfo, Passage, RemoveReport, Skipped
from ._listener import Listener
from ._model import Embeddings, Model
from ._progress import Progress
from ._request import ChatOptions, SpeechOptions
from ._results import (
    Completion,
    Route,
    Segment,
    TimeRange,
    Timings,
    ToolCall,
    Transcript,
    Usage,
    Word,
)
from ._router import HandOff, Router
from ._schema import Message
from ._session import Session
from ._store import Store
from ._stream import Pieces, Reply, Transcription
from ._system import VERSION, catalogue, device, set_memory_ceiling, trim_memory
from ._tools import Tool, arun_tools, run_tools

__version__ = VERSION
__all__ = [
    "AddReport",
    "AudioProgress",
    "CalibrationState",
    "CatalogueEntry",
    "ChatOptions",
    "Completion",
    "Device",
    "Document",
    "Embeddings",
    "Event",
    "Grounded",
    "HandOff",
    "Image",
    "Index",
    "IndexInfo",
    "Listener",
    "Logprob",
    "MemoryUse",
    "Message",
    "Model",
    "ModelInfo",
    "Partial",
    "Passage",
    "Pieces",
    "Progress",
    "Reasoning",
    "RemoveReport",
    "Reply",
    "Restart",
    "Route",
    "Router",
    "RouterInfo",
    "SedumError",
    "Segment",
    "Session",
    "Skipped",
    "SpeechOptions",
    "Store",
    "StoredModel",
    "Text",
    "TimeRange",
    "Timings",
    "TokenLogprob",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "Transcript",
    "Transcription",
    "UnknownEvent",
    "Usage",
    "Word",
    "arun_tools",
    "catalogue",
    "device",
    "run_tools",
    "set_memory_ceiling",
    "trim_memory",
]
