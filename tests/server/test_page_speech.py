"""Speech to text on the web page, in Chromium, against the real server."""

import base64

import pytest
from selenium.webdriver.common.keys import Keys
from server.browser import start_chromium
from server.client import Server
from speech import sound

# Notes each transcription request, and each track that the microphone gives. Requests go through
# unless the test has put an `answer` in their way.
SPY = """
window.forms = [];
window.tracks = [];
const realFetch = window.fetch;
window.fetch = (path, options) => {
  if (!path.includes("transcriptions")) return realFetch(path, options);
  forms.push(options.body);
  return window.answer ? answer(options.signal) : realFetch(path, options);
};
const devices = navigator.mediaDevices;
const realOpen = devices.getUserMedia.bind(devices);
devices.getUserMedia = async (constraints) => {
  const stream = await realOpen(constraints);
  tracks.push(...stream.getTracks());
  return stream;
};
"""

DROP = """
const dataTransfer = new DataTransfer();
const bytes = Uint8Array.from(atob(arguments[0]), (character) => character.charCodeAt(0));
dataTransfer.items.add(new File([bytes], "dropped.wav"));
const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
document.querySelector("#scroller").dispatchEvent(event);
"""

# What the browser's own recorder makes of the microphone, with a piece each second.
RECORD = """
const [mimeType, seconds] = arguments;
if (!MediaRecorder.isTypeSupported(mimeType)) return null;
const audio = { autoGainControl: false, echoCancellation: false, noiseSuppression: false };
const stream = await navigator.mediaDevices.getUserMedia({ audio });
const recorder = new MediaRecorder(stream, { mimeType });
const pieces = [];
recorder.ondataavailable = ({ data }) => pieces.push(data);
recorder.start(1000);
setTimeout(() => recorder.stop(), 1000 * seconds);
await new Promise((resolve) => recorder.addEventListener("stop", resolve));
for (const track of stream.getTracks()) track.stop();
const bytes = new Uint8Array(await new Blob(pieces).arrayBuffer());
return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
"""

MICROPHONE_STATES = "return tracks.map((track) => track.readyState)"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory, spoken):
    """Its microphone plays `spoken` from the start each time that it is opened."""
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-audio-capture={spoken}",
    ]
    with start_chromium(tmp_path_factory.mktemp("chromium"), *flags) as driver:
        yield driver


@pytest.fixture(scope="module")
def speech_server(sedum_binary, tiny_model, whisper_tiny, tmp_path_factory):
    with Server(sedum_binary, tmp_path_factory.mktemp("home"), tiny_model, whisper_tiny) as server:
        yield server


@pytest.fixture
def page(tab, speech_server):
    tab.open(speech_server)
    tab.run(SPY)
    return tab


def drop(page, content):
    page.run(DROP, base64.b64encode(content).decode())


def test_an_upload_is_appended_to_the_draft_as_text(page, spoken, tiny_model, whisper_tiny):
    assert page.find("#model").get_property("textContent").strip() == tiny_model.stem
    page.find("#prompt").send_keys("Explain:")
    page.find("#audio-file").send_keys(str(spoken))
    page.see("#speech", "Transcribed on this device")
    assert page.draft().startswith("Explain: ")
    assert "country" in page.draft().lower()
    assert page.texts(".exchange") == []
    assert page.run("return forms[0].get('model')") == whisper_tiny.stem

    before = page.draft()
    page.click("#private")
    script = "window.answer = async () => Response.json(arguments[0])"
    for text, report in [("", "No speech was heard"), ("<b>a</b>", "Transcribed in the cloud")]:
        page.run(script, {"text": text, "route": {"served_by": "cloud", "reason": "unsure"}})
        page.find("#audio-file").send_keys(str(spoken))
        page.see("#speech", report)
    assert page.draft() == f"{before} <b>a</b>"
    assert page.run("return forms.map((form) => form.get('private'))") == [None, "true", "true"]

    page.click("#models-tab")
    page.see("#served .card", "speech")
    for absent in ["undefined", "null", "NaN"]:
        assert absent not in page.texts("#dashboard")[0]
    assert page.console() == []


def test_a_private_transcript_stays_private_and_its_gaps_are_shown(page):
    transcript = {"text": "My PIN", "route": {"served_by": "device"}}
    transcript["untranscribed"] = [{"start": 3.2, "end": 5.5}, {"start": 61, "end": 62}]
    page.run("window.answer = async () => Response.json(arguments[0])", transcript)
    page.run("document.querySelector('#private').click()")
    drop(page, b"RIFF")
    page.see("#speech", "The speech at 0:03\u20130:06, 1:01\u20131:02 could not be transcribed.")
    page.run("document.querySelector('#private').click()")
    page.reload()
    page.script_replies()
    page.click("#send")
    assert page.chat_requests()[0]["messages"] == [
        {"role": "user", "content": "My PIN", "private": True}
    ]


@pytest.mark.parametrize(
    "kind",
    [
        "audio/webm;codecs=opus",
        "audio/webm;codecs=pcm",
        "audio/mp4;codecs=opus",
        "audio/x-matroska;codecs=opus",
    ],
)
def test_what_the_browser_records_is_read_and_says_if_it_is_cut(
    page, sedum, whisper_tiny, spoken, kind
):
    seconds = len(sound.read(spoken)) / sound.RATE
    if (recorded := page.run(RECORD, kind, seconds)) is None:
        pytest.skip(f"this Chromium cannot record {kind}")
    data = base64.b64decode(recorded)
    done = sedum.json("transcribe", whisper_tiny, stdin=data)
    assert sound.says(done["text"]) and done["duration"] == pytest.approx(seconds, abs=1)
    cut = sedum.run("transcribe", whisper_tiny, stdin=data[: len(data) * 3 // 5], status=1)
    assert b"country" in cut.stdout and b"is damaged" in cut.stderr


def test_words_are_shown_while_they_are_spoken_and_the_microphone_is_released(page):
    page.click("#record")
    page.see("#speech-live", "country")
    assert page.draft() == "" and page.run(MICROPHONE_STATES) == ["live"]
    page.click("#record")
    page.see("#speech", "Transcribed on this device")
    assert "ask" in page.draft().lower() and page.texts("#speech-live") in ([], [""])
    assert page.run(MICROPHONE_STATES) == ["ended"] and page.console() == []


def test_cancelling_and_failing_leave_the_draft_alone(page):
    page.find("#prompt").send_keys("Mine")
    page.click("#record")
    page.see("#speech", "Recording")
    page.find("#prompt").send_keys(Keys.ESCAPE)
    page.wait(lambda: page.run(MICROPHONE_STATES) == ["ended"], "the microphone's release")
    assert page.texts("#speech") == []
    assert page.run("return forms.length") == 0

    drop(page, b"This is not audio.")
    page.see("#speech[data-state=failed]")
    page.run("window.answer = (signal) => new Promise(() => { window.signal = signal; })")
    page.click("#speech-retry")
    page.wait(lambda: page.run("return forms.length") == 2, "the second request")
    page.click("#speech-close")
    assert page.run("return signal.aborted")

    refusal = "new DOMException('', 'NotAllowedError')"
    page.run(f"navigator.mediaDevices.getUserMedia = () => Promise.reject({refusal})")
    page.click("#record")
    page.see("#speech", "microphone is blocked")
    assert page.draft() == "Mine"


def test_leaving_the_chat_while_the_browser_asks_leaves_no_microphone_on(page):
    page.run("""const open = navigator.mediaDevices.getUserMedia;
        const allowed = new Promise((resolve) => { window.allow = resolve; });
        navigator.mediaDevices.getUserMedia = (wanted) => allowed.then(() => open(wanted));""")
    page.click("#record")
    page.click("#models-tab")
    page.see("#dashboard")
    page.run("allow()")
    page.wait(lambda: page.run(MICROPHONE_STATES) == ["ended"], "the microphone's release")


def test_a_server_with_one_kind_of_model(tab, serve, tiny_model, whisper_tiny, spoken):
    tab.open(serve(tiny_model))
    for button in ["#record", "#upload"]:
        tab.click(button)
        tab.see("#speech", "sedum pull parakeet:v3")
        tab.click("#speech-close")

    tab.open(serve(whisper_tiny))
    tab.see("#speech-only")
    drop(tab, spoken.read_bytes())
    tab.see("#speech", "Transcribed")
    assert "country" in tab.draft().lower()
    assert tab.find("#prompt").is_enabled()
    assert not tab.find("#send").is_enabled()
    assert tab.console() == []
