"""The declarations of sedum.h that this package uses."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_double, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

STRUCTS: dict[str, Any] = {}  # By their names in C, after `sedum_`.


def _struct(c_name: str, /, **fields: Any) -> Any:
    STRUCTS[c_name] = type(c_name, (ctypes.Structure,), {"_fields_": list(fields.items())})
    return STRUCTS[c_name]


def _options(c_name: str, /, **fields: Any) -> Any:
    return _struct(c_name, size=c_size_t, **fields)


class Text(ctypes.Structure):
    """A sedum_string for the engine. It keeps its bytes alive, as does any struct that has it."""

    _fields_ = [("data", ctypes.c_char_p), ("size", c_size_t)]


# A sedum_string from the engine. Reading it as a Text would stop at a NUL.
View = _struct("string", data=c_void_p, size=c_size_t)


class Header(ctypes.Structure):
    _fields_ = [("name", Text), ("value", Text)]


HeaderView = _struct("http_header", name=View, value=View)
HttpRequest = _options(
    "http_request",
    method=View,
    url=View,
    headers=POINTER(HeaderView),
    header_count=c_size_t,
    body=View,
)
ProgressView = _options("progress", stage=View, item=View, done=c_uint64, total=c_uint64)

ProgressCallback = CFUNCTYPE(c_int32, c_void_p, POINTER(ProgressView))
ConsentCallback = CFUNCTYPE(c_int32, c_void_p, View)
Transport = CFUNCTYPE(None, c_void_p, POINTER(HttpRequest), c_void_p)
_PROGRESS = {"progress": ProgressCallback, "progress_context": c_void_p}

ConvertOptions = _options(
    "convert_options",
    quant=Text,
    **_PROGRESS,
    threads=c_size_t,
    bits=c_double,
    cache=Text,
    lora=Text,
)
StoreOptions = _options(
    "store_options",
    folder=Text,
    endpoint=Text,
    token=Text,
    transport=Transport,
    transport_context=c_void_p,
)
ModelOptions = _options("model_options", backend=Text, threads=c_size_t, cache_folder=Text)
SessionOptions = _options("session_options", context=c_size_t)
RouterOptions = _options(
    "router_options",
    url=Text,
    model=Text,
    api_key=Text,
    transport=Transport,
    consent=ConsentCallback,
    context=c_void_p,
    dispose=c_void_p,
    folder=Text,
    budget_tokens=c_uint64,
    timeout_seconds=c_double,
    deadline_seconds=c_double,
    flags=c_uint32,
    speech_model=Text,
)
PrepareOptions = _options("prepare_options", calibration=Text, **_PROGRESS)
SpeechOptions = _options(
    "speech_options", request=Text, router=c_void_p, sample_rate=c_size_t, channels=c_size_t
)
Pixels = _options(
    "pixels", format=c_int32, data=c_void_p, width=c_size_t, height=c_size_t, stride=c_size_t
)
EmbedOptions = _options(
    "embed_options", prompt_name=Text, prompt=Text, dimensions=c_size_t, flags=c_uint32, **_PROGRESS
)
IndexOptions = _options("index_options", flags=c_uint32, model=c_void_p, model_name=Text)
AddOptions = _options("add_options", format=Text, **_PROGRESS)
SearchOptions = _options("search_options", flags=c_uint32, limit=c_size_t, mode=Text)

# The result's type, then the arguments'. An error is a pointer like any other.
_P = c_void_p
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "version": (View,),
    "buffer_data": (_P, _P),
    "buffer_size": (c_size_t, _P),
    "buffer_release": (None, _P),
    "error_get_kind": (c_int32, _P),
    "error_get_message": (View, _P),
    "error_release": (None, _P),
    "device_describe": (_P, _P),
    "catalogue_describe": (_P, _P),
    "memory_set_ceiling": (_P, c_uint64),
    "memory_trim": (None,),
    "http_response_start": (c_int32, _P, c_int32, _P, c_size_t),
    "http_response_write": (c_int32, _P, _P, c_size_t),
    "http_response_fail": (None, _P, Text),
    "store_open": (_P, POINTER(StoreOptions), _P),
    "store_release": (None, _P),
    "store_pull": (_P, _P, Text, POINTER(ConvertOptions), _P),
    "store_list": (_P, _P, _P),
    "store_remove": (_P, _P, Text, Text),
    "model_open": (_P, Text, POINTER(ModelOptions), _P),
    "model_release": (None, _P),
    "model_pause": (None, _P),
    "model_resume": (None, _P),
    "model_set_threads": (None, _P, c_size_t),
    "model_describe": (_P, _P, _P),
    "model_tokenize": (_P, _P, Text, c_uint32, _P),
    "model_detokenize": (_P, _P, _P, c_size_t, _P),
    "model_transcribe": (_P, _P, _P, POINTER(SpeechOptions), _P),
    "model_listen": (_P, _P, POINTER(SpeechOptions), _P, _P),
    "model_embed": (_P, _P, _P, c_size_t, POINTER(EmbedOptions), _P, _P),
    "session_create": (_P, _P, POINTER(SessionOptions), _P),
    "session_release": (None, _P),
    "session_length": (c_size_t, _P),
    "session_context": (c_size_t, _P),
    "session_save": (_P, _P, Text, Text),
    "session_restore": (_P, _P, Text, _P),
    "session_generate": (_P, _P, Text, _P),
    "reply_next": (_P, _P, _P, _P),
    "reply_cancel": (None, _P),
    "reply_release": (None, _P),
    "router_create": (_P, POINTER(RouterOptions), _P),
    "router_release": (None, _P),
    "router_prepare": (_P, _P, _P, POINTER(PrepareOptions)),
    "router_generate": (_P, _P, _P, Text, _P),
    "router_set_online": (None, _P, c_int32),
    "router_describe": (_P, _P, _P),
    "recording_open": (_P, Text, _P),
    "recording_open_bytes": (_P, _P, c_size_t, _P),
    "recording_release": (None, _P),
    "listener_push": (_P, _P, _P, c_size_t),
    "listener_release": (None, _P),
    "image_open": (_P, Text, _P),
    "image_open_bytes": (_P, _P, c_size_t, _P),
    "image_create": (_P, POINTER(Pixels), _P),
    "image_url": (View, _P),
    "image_release": (None, _P),
    "index_open": (_P, Text, POINTER(IndexOptions), _P),
    "index_release": (None, _P),
    "index_add_text": (_P, _P, Text, Text, POINTER(AddOptions), _P),
    "index_add_path": (_P, _P, Text, POINTER(AddOptions), _P),
    "index_remove": (_P, _P, Text, _P),
    "index_search": (_P, _P, Text, POINTER(SearchOptions), _P),
    "index_ground": (_P, _P, Text, POINTER(SearchOptions), _P),
    "index_describe": (_P, _P, _P),
    "index_list": (_P, _P, _P),
}
