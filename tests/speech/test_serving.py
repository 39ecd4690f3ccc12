"""The audio routes through OpenAI's client, and handing segments to a cloud."""

import email
import io
import json
import socket
import wave

import openai
import pytest
from router.hosting import HANG, Router, status
from server.client import Server, chat
from speech import sound
from speech.sound import says
from speech.speech_api import transcribe
from support import library
from support.library import SEGMENT, string

PATH = "/v1/audio/transcriptions"
HEARD = json.dumps({"text": " From afar.", "usage": {"total_tokens": 77}})


@pytest.fixture(scope="module")
def server(sedum_binary, whisper_tiny, tiny_model, tmp_path_factory):
    with Server(sedum_binary, tmp_path_factory.mktemp("home"), whisper_tiny, tiny_model) as running:
        yield running


def test_openais_client_gets_each_format(server, spoken):
    audio = server.openai().audio

    def ask(**keys):
        return audio.transcriptions.create(model="whisper-1", file=spoken, **keys)

    text = ask(language="en", temperature=0).text
    assert says(text) and ask(response_format="text") == text + "\n"
    assert ask(response_format="srt").startswith("1\n00:00:00,")
    assert ask(response_format="vtt").startswith("WEBVTT\n\n00:00:00.")
    verbose = ask(response_format="verbose_json", timestamp_granularities=["segment"])
    assert verbose.language == "en" and 0 < verbose.segments[-1].end <= verbose.duration
    *deltas, done = ask(stream=True)
    assert verbose.untranscribed == done.untranscribed == []
    assert "".join(event.delta for event in deltas) == done.text == text
    assert "country" in audio.translations.create(model="whisper", file=spoken).text
    assert server.ask(chat(max_tokens=1)).json["model"] == "tiny"
    assert [model["task"] for model in server.status()["models"]] == ["speech", "chat"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"file": b"not sound"}, "no known audio format"),
        ({"model": "tiny"}, "not a speech model"),
        ({"language": "xx"}, "`language`"),
        ({"prompt": "a" * 70000}, "64 KiB"),
        ({"response_format": "diarized_json"}, "`response_format`"),
        ({"timestamp_granularities": ["letter"]}, "word or segment"),
        ({"extra_body": {"route": "cloud"}}, "no cloud"),
    ],
)
def test_a_bad_request_is_refused_by_name(server, spoken, keys, words):
    with pytest.raises(openai.BadRequestError, match=words):
        server.openai().audio.transcriptions.create(**{"model": "whisper", "file": spoken} | keys)


def test_a_body_must_be_a_form_within_the_limit(server):
    form = {"Content_Type": "multipart/form-data; boundary=a"}
    assert server.ask({}, PATH).status == 415
    assert server.ask(b"--a--\r\n", PATH, **form).status == 400
    assert server.ask(b"", PATH, **form, Content_Length=str(200 << 20)).status == 413
    assert server.ask(chat(model="whisper")).status == 400


def test_a_second_server_is_the_cloud(sedum, server, random_model, spoken):
    run = (
        "transcribe",
        random_model[2]["int8"],
        sound.write(spoken.parent / "part.wav", sound.read(spoken)[:48000]),
        "--no-redact",
    )
    done = sedum.json(*run, "--cloud-url", server.url)
    assert (done["route"]["served_by"], done["route"]["code"]) == ("cloud", "unsure")
    assert "country" in done["text"]


def test_a_cloud_for_text_alone_leaves_sound_on_the_device(
    sedum_binary, whisper_tiny, spoken, tmp_path
):
    cloud = ("--cloud-url", "https://cloud.invalid", "--route", "cloud")
    with Server(sedum_binary, tmp_path, whisper_tiny, *cloud) as server:
        heard = server.openai().audio.transcriptions.create(model="whisper-1", file=spoken)
    assert says(heard.text) and heard.route["code"] == "no_cloud"


def test_no_connection_is_opened_for_what_must_stay(sedum, whisper_tiny, spoken):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        run = (
            "transcribe",
            whisper_tiny,
            spoken,
            "--cloud-url",
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            "--cloud-timeout",
            0.1,
            "--min-confidence",
        )
        codes = [
            sedum.json(*run, *options)["route"]["code"]
            for options in ([0.1], [1, "--private"], [1, "--route", "local"])
        ]
        assert codes == ["confident", "private", "asked"]
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert sedum.json(*run, 1)["route"]["code"] == "cloud_failed"
        listener.accept()[0].close()


@pytest.fixture
def routed(whisper_tiny, spoken, tmp_path):
    model = library.Model(whisper_tiny)

    def make(*responses, speech_model="ears", **options):
        router = Router(tmp_path, *responses, speech_model=string(speech_model), **options)

        def ask(path=spoken, **request):
            events = transcribe(
                model, path.read_bytes(), router, min_confidence=1, **request
            ).events()
            (segment,) = (data for kind, data in events if kind == SEGMENT)
            return segment["text"], segment["route"]["code"]

        return router, ask

    return make


def test_a_segment_goes_out_as_a_wav_after_consent_and_a_retry(routed, samples):
    questions = []
    router, ask = routed(
        status(503), "<html>", HEARD, consent=lambda asked: questions.append(asked) or True
    )
    assert ask(language="en") == ("From afar.", "unsure")
    (question,), sent = questions, router.requests[-1]
    assert question["url"] == sent["url"] == "https://cloud.test/v1/audio/transcriptions"
    form = email.message_from_bytes(
        f"Content-Type: {sent['headers']['Content-Type']}\n\n".encode() + sent["form"]
    )
    parts = {
        part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
        for part in form.get_payload()
    }
    with wave.open(io.BytesIO(parts.pop("file"))) as file:
        assert file.readframes(len(samples)) == sound.as_s16(samples)
    assert {key: value.decode() for key, value in parts.items()} == question["body"]
    assert question["body"] == {"model": "ears", "response_format": "json", "language": "en"}


def test_the_rules_for_text_hold_for_sound(routed, tmp_path):
    def outcome(*responses, **options):
        router, ask = routed(*responses, **options)
        text, code = ask()
        assert says(text)
        return code, len(router.requests), ask()[1]

    assert outcome(HEARD, speech_model="") == ("no_cloud", 0, "no_cloud")
    assert outcome(HEARD, consent=lambda _: False) == ("no_consent", 0, "no_consent")
    assert outcome(HEARD, budget_tokens=50) == ("budget", 0, "budget")
    assert outcome(*[json.dumps({"text": "a" * (1 << 20)})] * 9)[0] == "cloud_failed"
    assert outcome(status(401)) == ("cloud_failed", 1, "cloud_down")
    assert outcome([HANG], deadline_seconds=0.2) == ("cloud_failed", 1, "cloud_down")

    router, ask = routed(HEARD)
    for text in (
        "Call me on five five five, one two three four.",
        "It ends in four five three two.",
    ):
        assert ask(sound.speak(tmp_path / "a.wav", text))[1] == "personal"
    german = sound.speak(tmp_path / "a.wav", "Guten Morgen. Das Wetter ist heute sehr schön.", "de")
    assert ask(german, language="de")[1] == "personal"
    router.set_online(False)
    assert ask()[1] == "offline" and not router.requests
    router.set_online(True)
    assert ask()[1] == "unsure" and router.describe()["used_tokens"] == 77
