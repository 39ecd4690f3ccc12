"""A router through the C ABI, with a transport that plays a script in place of the network."""

import ctypes
import json
import threading
import time
from ctypes import CFUNCTYPE, POINTER, c_double, c_int32, c_size_t, c_uint32, c_uint64, c_void_p

from cli.harness import PATIENCE
from support import library
from support.checkpoints import SAMPLED
from support.library import RESTART, TEXT, String, invoke, string

REQUEST = {key: value for key, value in SAMPLED.items() if key != "ignore_eos"}
REQUEST |= {"max_tokens": 20, "seed": 6}  # With which the tiny model does not stop sooner.


class Header(ctypes.Structure):
    _fields_ = [("name", String), ("value", String)]


class Request(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("method", String),
        ("url", String),
        ("headers", POINTER(Header)),
        ("header_count", c_size_t),
        ("body", String),
    ]


Transport = CFUNCTYPE(None, c_void_p, POINTER(Request), c_void_p)
Consent = CFUNCTYPE(c_int32, c_void_p, String)
Dispose = CFUNCTYPE(None, c_void_p)


class RouterOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        *((name, String) for name in ("url", "model", "api_key")),
        ("transport", Transport),
        ("consent", Consent),
        ("context", c_void_p),
        ("dispose", Dispose),
        ("folder", String),
        ("budget_tokens", c_uint64),
        ("timeout_seconds", c_double),
        ("deadline_seconds", c_double),
        ("flags", c_uint32),
        ("speech_model", String),
    ]


class PrepareOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("calibration", String),
        ("progress", c_void_p),
        ("context", c_void_p),
        ("flags", ctypes.c_uint32),
    ]


NO_CLOUD = 4
NO_BACKGROUND = 1


def event(delta=None, finish=None, **rest):
    chunk = {
        "model": "big",
        "choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}],
    }
    return f"data: {json.dumps(chunk | rest)}\r\n\r\n"


def words(*pieces):
    return "".join(event({"content": piece}) for piece in pieces)


USAGE = {"prompt_tokens": 30, "completion_tokens": 20}
END = event(finish="stop") + event(choices=[], usage=USAGE) + "data: [DONE]\n\n"
ANSWER = words(*"from afar") + END
# Until the request is dropped, one sends comments and the other nothing.
HANG, SILENCE = object(), object()

# Sent by a stream that then breaks, but only once the caller has it.
HALF = "half🌱"
HALF_SEEN = threading.Semaphore(0)
BREAKS_LATE = [words(*HALF), lambda: HALF_SEEN.acquire(timeout=PATIENCE)]


def said(content):
    return [{"role": "user", "content": content}]


def answers_in(events):
    """The text between restarts."""
    answers = [""]
    for kind, data in events:
        if kind == RESTART:
            answers.append("")
        answers[-1] += data if kind == TEXT else ""
    assert answers[-1] == events[-1][1]["text"]
    return answers


def calls(*made):
    """Each is a name, and arguments as an object or as text."""
    return "".join(
        event({"tool_calls": [{"index": index, "id": f"c{index}", "function": function}]})
        for index, (name, given) in enumerate(made)
        for function in [
            {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        ]
    )


def status(code, body="", **headers):
    return (code, {name.replace("_", "-"): str(value) for name, value in headers.items()}, body)


class Router(library.Handle):
    """Each response is a stream's text, a `status`, None for no connection, a list of parts, or a
    function that makes one of these from the request."""

    def __init__(
        self,
        folder,
        *responses,
        consent=None,
        url="https://cloud.test/v1/",
        api_key="sk-secret",
        **numbers,
    ):
        self.responses, self.requests, self.disposed = list(responses), [], []
        self.callbacks = {
            "transport": Transport(transport_for(self.responses, self.requests)),
            "dispose": Dispose(self.disposed.append),
        }
        if consent:
            self.callbacks["consent"] = Consent(lambda _, text: consent(json.loads(text.text())))
        texts = {"url": url, "model": "big", "api_key": api_key, "folder": folder}
        texts = {name: string(text) for name, text in texts.items()}
        given = library.options(RouterOptions, **texts, **self.callbacks, **numbers)
        self.handle = library.create("router_create", given)

    def prepare(self, model, path="", flags=NO_BACKGROUND):
        given = library.options(PrepareOptions, calibration=string(path), flags=flags)
        library.call("router_prepare", self.handle, model.handle, given)
        return self

    def start(self, session, **request):
        given = self.handle, session.handle, string(json.dumps(request))
        reply = library.Reply(library.create("router_generate", *given))
        reply.callbacks = self.callbacks
        return reply

    def report(self, reply_id, is_right):
        library.call("router_report", self.handle, string(reply_id), c_int32(is_right))

    def refit(self, model):
        return json.loads(library.fetch("router_refit", self.handle, model.handle, None))

    def set_online(self, online):
        invoke("router_set_online", None, self.handle, c_int32(online))

    def describe(self):
        return json.loads(library.fetch("router_describe", self.handle))


def transport_for(responses, requests):
    def perform(_, request, response):
        request, response = request.contents, c_void_p(response)
        headers = {h.name.text(): h.value.text() for h in request.headers[: request.header_count]}
        body = ctypes.string_at(request.body.data, request.body.size)
        fields = json.loads(body) if body.startswith(b"{") else {"form": body}
        requests.append({"url": request.url.text(), "headers": headers, **fields})
        script = responses.pop(0) if len(responses) > 1 else responses[0]
        script = script(fields) if callable(script) else script
        if script is None:
            return invoke("http_response_fail", None, response, string("connection refused"))
        code, headers, parts = script if isinstance(script, tuple) else (200, {}, script)
        pairs = (Header * len(headers))(*(Header(string(k), string(v)) for k, v in headers.items()))
        invoke("http_response_start", c_int32, response, code, pairs, c_size_t(len(headers)))
        for part in parts if isinstance(parts, list) else [parts]:
            play(part, response)

    return perform


def play(part, response):
    def write(data):
        return invoke("http_response_write", c_int32, response, data, c_size_t(len(data))) == 0

    if part is HANG or part is SILENCE:
        while write(b": ping\n\n" if part is HANG else b""):
            time.sleep(0.01)
    elif isinstance(part, bytes):  # In one write.
        write(part)
    elif callable(part):
        part()
    else:
        data = part.encode()
        for start in range(0, len(data), 7):  # So that lines and characters are split.
            write(data[start : start + 7])
