import asyncio
import gzip
import json
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import sedum
from sedum import _http
from support import (
    CLOUD,
    FIXTURES,
    HUB,
    PATIENCE,
    Silence,
    eventually,
    failing,
    is_usable,
    model,
    serving,
    session,
)


def hand_off(router: sedum.Router, used: sedum.Session | None = None) -> sedum.Reply:
    return (used or session()).chat("Hello", route="cloud", max_tokens=8, router=router)


def respond(
    handler: BaseHTTPRequestHandler, status: int, body: bytes = b"", **headers: str
) -> None:
    handler.send_response(status)
    for name, value in ({"Content_Length": str(len(body))} | headers).items():
        handler.send_header(name.replace("_", "-"), value)
    handler.end_headers()
    handler.wfile.write(body)


def test_an_exception_in_progress_stops_a_pull_which_can_be_repeated(tmp_path: Path) -> None:
    def all_but_the_weights(handler: BaseHTTPRequestHandler) -> None:
        if handler.path.endswith(".safetensors"):
            Silence()(handler)
        else:
            respond(handler, 302, Location=HUB + handler.path)

    def stop(progress: sedum.Progress) -> None:
        assert threading.current_thread() is threading.main_thread()
        if progress.item.endswith(".safetensors"):
            raise LookupError

    with serving(all_but_the_weights) as url, pytest.raises(LookupError):
        sedum.Store(tmp_path, endpoint=url).pull("tests/tiny", progress=stop)
    store = sedum.Store(tmp_path, endpoint=HUB)
    assert [each.complete for each in store.list()] == [False]
    path = store.pull("tests/tiny")
    assert [(each.path, each.complete) for each in store.list()] == [(str(path), True)]
    store.remove("tests/tiny")
    assert store.list() == []


def test_an_async_pull_awaits_its_progress(tmp_path: Path) -> None:
    stages = set()

    async def note(progress: sedum.Progress) -> None:
        await asyncio.sleep(0)
        stages.add(progress.stage)

    path = asyncio.run(sedum.Store(tmp_path, endpoint=HUB).apull("tests/tiny", progress=note))
    assert path.exists()
    assert {"download", "convert"} <= stages


def test_cancelling_a_task_hangs_up_its_download(tmp_path: Path) -> None:
    async def main(store: sedum.Store) -> None:
        task = asyncio.create_task(store.apull("tests/tiny"))
        assert await asyncio.to_thread(silence.is_asked.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with serving(silence := Silence()) as url:
        asyncio.run(main(store := sedum.Store(tmp_path, endpoint=url)))
        assert silence.is_left.wait(PATIENCE)
        store.close()


def test_closing_a_store_cancels_its_download(tmp_path: Path) -> None:
    with serving(silence := Silence()) as url, ThreadPoolExecutor() as pool:
        store = sedum.Store(tmp_path, endpoint=url)
        pulling = pool.submit(store.pull, "tests/tiny")
        assert silence.is_asked.wait(PATIENCE)
        store.close()
        with failing("cancelled"):
            pulling.result(PATIENCE)


def test_a_response_that_is_cut_short_is_asked_for_again(tmp_path: Path) -> None:
    answers = [(200, {"Content_Length": "100"}), (404, {})]

    def answer(handler: BaseHTTPRequestHandler) -> None:
        status, headers = answers.pop(0)
        respond(handler, status, b"{", **headers)

    with serving(answer) as url, failing("not_found"):
        sedum.Store(tmp_path, endpoint=url).pull("tests/tiny")
    assert answers == []


def test_nothing_is_decompressed(tmp_path: Path) -> None:
    body = gzip.compress(json.dumps({"sha": "c0" * 20}).encode())
    with (
        serving(lambda handler: respond(handler, 200, body, Content_Encoding="gzip")) as url,
        failing("corrupt", "not JSON"),
    ):
        sedum.Store(tmp_path, endpoint=url).pull("tests/tiny")


@pytest.mark.parametrize("status", [302, 307, 401])
def test_a_status_reaches_the_engine_and_is_not_followed(status: int) -> None:
    paths = []

    def answer(handler: BaseHTTPRequestHandler) -> None:
        paths.append(handler.path)
        respond(handler, status, Location="/elsewhere")

    with serving(answer) as url:
        route = hand_off(sedum.Router(url, "any")).result().route
    assert (route.code, paths) == ("cloud_failed", ["/v1/chat/completions"])
    assert str(status) in route.reason


def test_a_proxy_is_used(monkeypatch: pytest.MonkeyPatch) -> None:
    paths = []

    def answer(handler: BaseHTTPRequestHandler) -> None:
        paths.append(handler.path)
        respond(handler, 403)

    with serving(answer) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        hand_off(sedum.Router(CLOUD, "echo")).result()
    assert paths == [f"{CLOUD}/chat/completions"]


def test_https_is_verified_and_can_be_hung_up(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", str(key), "-out", str(certificate)]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with serving(silence := Silence(), tls) as url:
        assert "CERTIFICATE_VERIFY" in hand_off(sedum.Router(url, "any")).result().route.reason
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setattr(_http, "_tls", _http._tls.__wrapped__)  # Which reads it anew.
        with hand_off(sedum.Router(url, "any")):
            assert silence.is_asked.wait(PATIENCE)
        assert silence.is_left.wait(PATIENCE)


def test_closing_a_router_hangs_up() -> None:
    with serving(silence := Silence()) as url:
        router = sedum.Router(url, "any")
        reply = hand_off(router)
        assert silence.is_asked.wait(PATIENCE)
        router.close()
        assert reply.result().finish_reason == "cancelled"
        assert silence.is_left.wait(PATIENCE)


def test_an_exception_in_consent_sends_nothing_and_reaches_the_reader() -> None:
    def consent(question: sedum.HandOff) -> bool:
        raise LookupError(question.body["messages"][0]["content"])

    with serving(silence := Silence()) as url:
        used = session()
        with pytest.raises(LookupError, match="Hello"):
            hand_off(sedum.Router(url, "any", consent=consent), used).result()
        assert is_usable(used)
        assert not silence.is_asked.is_set()


def test_async_consent_is_awaited_and_never_taken_for_a_yes() -> None:
    async def refuse(_: sedum.HandOff) -> bool:
        return False

    async def main() -> str:
        return (await hand_off(router)).route.code

    router = sedum.Router(CLOUD, "echo", api_key="key", consent=refuse)
    assert asyncio.run(main()) == "no_consent"
    with pytest.raises(TypeError, match="async"):
        hand_off(router).result()


def test_a_router_is_prepared_and_told_of_the_network(tmp_path: Path) -> None:
    used = session("tiny")
    router = sedum.Router(CLOUD, "echo", api_key="key", folder=tmp_path)
    seen: list[sedum.Progress] = []
    router.prepare(used.model, progress=seen.append)
    assert seen and any(tmp_path.iterdir())
    router.set_online(False)
    assert router.describe().obstacle == hand_off(router, used).result().route.code == "offline"
    router.set_online(True)
    assert hand_off(router, used).result().text == "Hello"


def test_a_router_without_a_cloud_stays_on_the_device(tmp_path: Path) -> None:
    used = session("tiny")
    router = sedum.Router.without_cloud(tmp_path)
    router.prepare(used.model, background=False)
    assert [each.ready for each in router.describe().calibrations] == [False]
    route = used.chat("Hello", max_tokens=4, show_sent=True, router=router).result().route
    assert (route.served_by, route.code, route.sent) == ("device", "no_cloud", None)
    with failing("not_found"):
        router.report("unknown", right=True)
    with failing("busy"):
        router.refit(used.model)
    with failing("invalid_argument"):
        sedum.Router(None)  # type: ignore[arg-type]


def test_speech_is_handed_off() -> None:
    with serving(lambda handler: respond(handler, 200, b'{"text": "From afar."}')) as url:
        router = sedum.Router(url, speech_model="any", redact=False, consent=lambda _: True)
        transcript = (
            model("speech")
            .transcribe(FIXTURES / "spoken.wav", language="en", route="cloud", router=router)
            .result()
        )
    assert (transcript.text, transcript.route.served_by) == ("From afar.", "cloud")


def test_an_apps_default_timeout_does_not_spoil_a_hand_off() -> None:
    socket.setdefaulttimeout(30)
    try:
        assert hand_off(sedum.Router(CLOUD, "echo", api_key="key")).result().text == "Hello"
    finally:
        socket.setdefaulttimeout(None)


def test_a_budget_of_none_is_no_limit_and_one_of_zero_sends_nothing() -> None:
    unlimited = sedum.Router(CLOUD, "echo", api_key="key", budget_tokens=None)
    assert hand_off(unlimited).result().route.served_by == "cloud"
    with serving(silence := Silence()) as url:
        assert hand_off(sedum.Router(url, "any", budget_tokens=0)).result().route.code == "budget"
    assert not silence.is_asked.is_set()


def test_dropping_an_unread_reply_hangs_up_and_leaves_no_thread() -> None:
    with serving(silence := Silence()) as url:
        reply = hand_off(sedum.Router(url, "any", timeout=2 * PATIENCE))
        assert silence.is_asked.wait(PATIENCE)
        del reply
        assert silence.is_left.wait(PATIENCE)
    assert eventually(lambda: not any("sedum" in each.name for each in threading.enumerate()))


def test_a_routers_questions_are_not_among_a_replys_events() -> None:
    router = sedum.Router(CLOUD, "echo", api_key="key", consent=lambda _: True)
    assert {type(event) for event in hand_off(router)} == {sedum.Text}
