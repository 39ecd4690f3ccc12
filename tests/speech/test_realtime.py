"""Live transcription over a WebSocket, through OpenAI's client and against its types."""

import base64
import contextlib
import itertools
import json

import numpy as np
import pydantic
import pytest
import websockets.exceptions
import websockets.sync.client
from openai.types.realtime import RealtimeServerEvent
from server.client import Server, chat
from speech import sound
from speech.sound import noise, says

EVENTS = pydantic.TypeAdapter(RealtimeServerEvent)
DELTA = "conversation.item.input_audio_transcription.delta"
COMPLETED = "conversation.item.input_audio_transcription.completed"


@pytest.fixture(scope="module")
def server(sedum_binary, whisper_tiny, tiny_model, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Server(sedum_binary, home, whisper_tiny, tiny_model, "--parallel", 1) as running:
        yield running


def address(server):
    return server.url.replace("http", "ws") + "/v1/realtime"


class Client:
    def __init__(self, socket):
        self.socket = socket

    def send(self, kind, **keys):
        self.socket.send(json.dumps({"type": kind, **keys}))

    def next(self):
        event = json.loads(self.socket.recv(timeout=120))
        # Only what goes beyond OpenAI's own settings is left out.
        if "include" not in event.get("session", {}):
            EVENTS.validate_python(event)
        return event

    def until(self, kind):
        events = [self.next()]
        while events[-1]["type"] not in (kind, "error"):
            events.append(self.next())
        return events

    def update(self, session=None, **settings):
        self.send("session.update", session={"audio": {"input": settings}, **(session or {})})
        return self.next()

    def append(self, data, size=9601):
        for start in range(0, len(data), size):
            audio = base64.b64encode(data[start : start + size]).decode()
            self.send("input_audio_buffer.append", audio=audio)


@contextlib.contextmanager
def connected(server, **options):
    with websockets.sync.client.connect(address(server), **options) as socket:
        client = Client(socket)
        assert client.next()["type"] == "session.created"
        yield client
        client.send("input_audio_buffer.clear")  # Once this is answered, its place is free.
        client.until("input_audio_buffer.cleared")


def test_openais_client_gets_an_item_for_each_turn(server, samples, tmp_path):
    path = sound.write(tmp_path / "a.wav", noise(2), samples, noise(2), samples, noise(2))
    data = sound.ffmpeg(path, "-ar", 24000, "-f", "s16le")
    url = address(server).removesuffix("/realtime")
    client = server.openai().with_options(websocket_base_url=url)
    with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
        transcription = {"model": "gpt-4o-transcribe", "language": "en"}
        settings = {"transcription": transcription, "noise_reduction": {"type": "near_field"}}
        connection.session.update(session={"type": "transcription", "audio": {"input": settings}})
        connection.input_audio_buffer.append(audio=base64.b64encode(data).decode())
        events = []
        while sum(event.type in (COMPLETED, "error") for event in events) < 2:
            events.append(connection.recv())
        connection.input_audio_buffer.clear()
        assert connection.recv().type == "input_audio_buffer.cleared"
    turn = ["speech_started", "delta", "speech_stopped", "committed", "completed"]
    runs = [list(run) for _, run in itertools.groupby(events, lambda event: event.type)]
    assert [run[0].type.split(".")[-1] for run in runs] == ["created", "updated", *turn, *turn]
    (started,), deltas, (stopped,), _, (first,) = runs[2:7]
    assert says(first.transcript) and says("".join(event.delta for event in deltas))
    assert started.audio_start_ms == pytest.approx(2000, abs=300)
    assert stopped.audio_end_ms == pytest.approx(2000 + len(samples) / 16, abs=700)
    assert events[-2].previous_item_id == first.item_id != events[-1].item_id


def test_words_come_while_they_are_spoken_and_other_requests_go_on(server, samples):
    with connected(server) as client:
        include = {"include": ["item.input_audio_transcription.partial"]}
        client.update(include, format={"type": "audio/pcm", "rate": 16000}, turn_detection=None)
        deltas = []
        for part in np.array_split(samples, 4)[:3]:
            client.append(sound.as_s16(part))
            deltas.append(client.next())
        assert server.ask(chat(max_tokens=1)).status == 200
        client.append(sound.as_s16(np.array_split(samples, 4)[3]))
        client.send("input_audio_buffer.commit")
        *rest, committed, done = client.until(COMPLETED)
    assert all(event["type"] == DELTA and event["partial"] for event in deltas)
    assert committed["type"] == "input_audio_buffer.committed" and says(done["transcript"])
    assert says("".join(event["delta"] for event in deltas + rest))


@pytest.mark.parametrize(("kind", "codec"), [("audio/pcmu", "mulaw"), ("audio/pcma", "alaw")])
def test_telephone_sound_is_transcribed(server, spoken, kind, codec):
    with connected(server) as client:
        client.update(format={"type": kind}, turn_detection=None)
        client.append(sound.ffmpeg(spoken, "-ar", 8000, "-f", codec))
        client.send("input_audio_buffer.commit")
        assert says(client.until(COMPLETED)[-1]["transcript"])


def test_a_bad_event_is_refused_by_name_and_the_session_goes_on(server, spoken):
    with connected(server) as client:
        for settings, words in [
            ({"transcription": {"language": "xx"}}, "`language`"),
            ({"transcription": {"model": "tiny"}}, "not a speech model"),
            ({"format": {"type": "audio/opus"}}, "audio/pcm"),
            ({"volume": 3}, "`volume`"),
        ]:
            assert words in client.update(**settings)["error"]["message"]
        assert "no cloud" in client.update({"route": "cloud"})["error"]["message"]
        client.send("response.create", event_id="mine")
        assert client.next()["error"]["event_id"] == "mine"
        client.send("input_audio_buffer.append", audio="not base64!")
        assert "base64" in client.next()["error"]["message"]
        client.socket.send("[" * 100000)
        assert client.next()["type"] == "error"

        client.append(sound.ffmpeg(spoken, "-t", 1, "-ar", 24000, "-f", "s16le"))
        client.send("input_audio_buffer.clear")
        client.until("input_audio_buffer.cleared")
        client.send("input_audio_buffer.commit")
        assert client.until(COMPLETED)[-1]["transcript"] == ""


def test_sound_stays_on_the_device_after_a_refused_update(
    sedum_binary, whisper_tiny, server, spoken, tmp_path
):
    """The first server is the cloud."""
    cloud = ("--cloud-url", server.url, "--cloud-speech-model", "whisper-1", "--no-redact")
    with (
        Server(sedum_binary, tmp_path, whisper_tiny, *cloud, "--route", "cloud") as own,
        connected(own) as client,
    ):

        def served_by():
            client.append(sound.ffmpeg(spoken, "-t", 2, "-ar", 24000, "-f", "s16le"))
            client.send("input_audio_buffer.commit")
            return client.until(COMPLETED)[-1]["route"]["served_by"]

        client.update(turn_detection=None)
        assert served_by() == "cloud"
        assert client.update({"route": "local"}, volume=3)["type"] == "error"
        assert served_by() == "device"
        client.update()
        assert served_by() == "cloud"
        client.send("transcription_session.update", session={"private": True})
        assert client.next()["type"] == "error"
        assert client.update({"private": False})["session"]["private"]
        assert served_by() == "device"


def test_no_more_listen_at_once_than_the_server_runs(server):
    with connected(server) as first:
        with pytest.raises(websockets.exceptions.InvalidStatus, match="429"):
            websockets.sync.client.connect(address(server))
        assert first.update()["type"] == "session.updated"
    assert server.ask(None, "/v1/realtime", method="GET").status == 426


def test_the_key_and_the_origin_are_checked_and_an_idle_client_does_not_hold_the_server(
    sedum_binary, whisper_tiny, tmp_path
):
    with contextlib.ExitStack() as later:
        with Server(sedum_binary, tmp_path, whisper_tiny, SEDUM_API_KEY="k3y") as own:
            protocols = ["realtime", "openai-insecure-api-key.k3y"]
            for options, status in [
                ({}, 401),
                ({"subprotocols": ["realtime", "openai-insecure-api-key.key"]}, 401),
                ({"subprotocols": protocols, "origin": "https://other.test"}, 403),
            ]:
                with pytest.raises(websockets.exceptions.InvalidStatus, match=str(status)):
                    websockets.sync.client.connect(address(own), **options)
            with connected(own, additional_headers={"Authorization": "Bearer k3y"}):
                pass
            idle = later.enter_context(
                websockets.sync.client.connect(address(own), subprotocols=protocols)
            )
            assert idle.subprotocol == "realtime" and "session.created" in idle.recv()
        with pytest.raises(websockets.exceptions.ConnectionClosedOK, match="stopping"):
            idle.recv(timeout=60)
