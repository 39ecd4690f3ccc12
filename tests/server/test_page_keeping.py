"""What the web page must neither lose nor leak, in Chromium, against the real server."""

import subprocess
import threading
from http.server import ThreadingHTTPServer

import pytest
from sdk.servers import Cloud
from selenium.webdriver.common.keys import Keys
from server.browser import delta
from server.client import Server

SECRET = "heron-lantern"
LAST = ".exchange:last-child"

ENCRYPT_ZEROS = """
const { applyKeystream } = await import("./chacha.js");
const bytes = new Uint8Array(arguments[1]);
applyKeystream(arguments[0], bytes);
return [...bytes];
"""


@pytest.fixture(autouse=True)
def console_stays_empty(tab):
    yield
    assert tab.console() == []


@pytest.fixture(scope="module")
def cloud_options():
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as cloud:
        threading.Thread(target=cloud.serve_forever, args=[0.01], daemon=True).start()
        yield ("--cloud-url", f"http://127.0.0.1:{cloud.server_port}/v1", "--route", "cloud")
        cloud.shutdown()


@pytest.fixture(scope="module")
def cloud_first(sedum_binary, tiny_model, cloud_options, tmp_path_factory):
    """It sends all that it may to a cloud that echoes the last message."""
    arguments = (tiny_model, *cloud_options, "--cloud-model", "echo")
    home = tmp_path_factory.mktemp("home")
    with Server(sedum_binary, home, *arguments, SEDUM_CLOUD_API_KEY="key") as server:
        yield server


@pytest.fixture
def page(tab, cloud_first):
    Cloud.bodies.clear()
    tab.open(cloud_first)
    return tab


def marks(request):
    return [message.get("private", False) for message in request["messages"]]


def contents(request):
    return [message["content"] for message in request["messages"]]


def test_a_private_message_never_reaches_the_cloud(page):
    def is_answered_on_the_device():
        page.see(f"{LAST}[data-state=finished] .route", "On this device")

    page.configure(max_tokens=8)
    page.send("Public")
    page.see(".route", "Cloud: echo")
    page.click("#private")
    page.send(SECRET)
    is_answered_on_the_device()
    page.click("#private")
    page.see("#stays-private")
    assert len(page.texts(".private-mark")) == 1

    page.click(f"{LAST} .regenerate")
    is_answered_on_the_device()
    page.reload()
    page.click(f"{LAST} .edit")
    page.send(" again")
    is_answered_on_the_device()
    page.send("Go on.")
    is_answered_on_the_device()

    # An edit that is carried into another chat still holds the private words.
    page.click(f"{LAST} .edit")
    page.click("#new-chat")
    page.reload()
    page.send(SECRET)
    is_answered_on_the_device()

    page.click("#new-chat")
    page.send("Fresh")
    page.see(".route", "Cloud: echo")
    assert ["Public" in body for body in Cloud.bodies] == [True, False]
    assert SECRET not in "".join(Cloud.bodies)


def test_the_ledger_shows_what_left_and_what_stayed(page):
    page.configure(max_tokens=8)
    page.send("Write to <b>ann@example.com</b>")
    page.see(f"{LAST}[data-state=finished] .route", "Cloud: echo")
    page.click("#private")
    page.send(SECRET)
    page.see(f"{LAST}[data-state=finished] .route", "On this device")
    page.reload()
    page.click("#open-ledger")
    page.click("#ledger summary")
    left, stayed = page.texts("#ledger li")
    assert "Left The request asked for the cloud." in left
    assert "Stayed The conversation is private." in stayed
    readable, whole = page.texts("#ledger pre")
    assert readable == "user: Write to <b>[EMAIL_1]</b>" and [whole] == Cloud.bodies


def test_the_ledger_owns_up_to_dictation_and_to_an_attempt_that_was_stopped(scripted):
    script = """const done = arguments[0];
        import("./composer.js").then((composer) =>
          done(composer.appendTranscript({text: "Hi", isPrivate: false, hasLeft: true})))"""
    scripted.driver.execute_async_script(script)
    scripted.send("!")
    scripted.click("#stop")
    scripted.wait_for_reply("stopped")
    scripted.click(".regenerate")
    scripted.reply("Hello")
    scripted.click("#open-ledger")
    (entry,) = scripted.texts("#ledger li")
    assert "Sound left" in entry and "An earlier attempt" in entry


def test_messages_carry_the_mark_and_each_chat_has_its_own_cache_key(scripted):
    scripted.send("Public")
    scripted.reply("One")
    scripted.click("#private")
    scripted.send("Refused")
    scripted.stream({"error": {"message": "no"}})
    scripted.wait_for_reply("failed")
    scripted.click("#private")
    scripted.send("Later")
    scripted.reply("Two")
    before = scripted.chat_requests()
    scripted.reload()
    scripted.script_replies()
    scripted.send("Last")
    scripted.click("#new-chat")
    scripted.see("#send")
    scripted.send("Other")
    last, other = scripted.chat_requests()

    assert contents(last) == ["Public", "One", "Later", "Two", "Last"]
    assert (marks(last), marks(other)) == ([False, False, True, True, True], [False])
    assert len({request["prompt_cache_key"] for request in [*before, last]}) == 1
    assert other["prompt_cache_key"] != last["prompt_cache_key"]


@pytest.mark.parametrize("ending", ["failure", "stop", "reload", "nothing"])
def test_a_reply_is_kept_until_there_is_a_new_one(scripted, ending):
    scripted.send("Hi")
    scripted.reply("Old")
    scripted.click(".regenerate")
    assert scripted.texts(".content") == ["Old"]
    if ending == "nothing":
        scripted.reply("")
    else:
        scripted.stream(delta(content="Part"))
        scripted.see(".content", "Part")
    if ending == "failure":
        scripted.hang_up()
        scripted.see(".reply .problem", "connection broke")
    elif ending == "stop":
        scripted.click("#stop")
    elif ending == "reload":
        scripted.reload()
        scripted.script_replies()
    scripted.see(".notice", "this is the earlier one")
    assert scripted.texts(".content") == ["Old"]

    scripted.click(".versions .next")
    assert scripted.texts(".content") == ([] if ending == "nothing" else ["Part"])
    scripted.click(".versions .previous")
    scripted.send("Go on")
    assert contents(scripted.chat_requests()[-1]) == ["Hi", "Old", "Go on"]


def test_an_edit_loses_neither_the_reply_nor_the_draft(scripted):
    scripted.send("Hi")
    scripted.reply("Old")
    scripted.find("#prompt").send_keys("Draft")
    scripted.click(".edit")
    assert (scripted.draft(), scripted.texts(".content")) == ("Hi", ["Old"])
    scripted.click("#cancel-edit")
    assert scripted.draft() == "Draft"

    scripted.click(".edit")
    scripted.find("#prompt").send_keys(" there")
    scripted.reload()
    scripted.script_replies()
    scripted.find("#prompt").send_keys(Keys.ENTER)
    scripted.hang_up()
    scripted.wait_for_reply("failed")
    assert (scripted.draft(), scripted.texts(".prompt, .content")) == ("Draft", ["Hi", "Old"])

    scripted.click(".retry")
    scripted.reply("New")
    assert [contents(request) for request in scripted.chat_requests()] == [["Hi there"]] * 2
    assert scripted.texts(".prompt, .content, .versions") == ["Hi there", "New", "2 / 2"]
    scripted.click(".versions .previous")
    assert scripted.texts(".prompt, .content") == ["Hi", "Old"]


def test_a_tab_from_the_released_page_keeps_its_conversation(page):
    old = {"prompt": "Hi", "pictures": [], "model": "tiny", "isPrivate": True}
    old |= {"content": "Hello", "reasoning": "", "state": "finished"}
    script = """addEventListener("unload", () => {
        sessionStorage.clear();
        sessionStorage.setItem("sedum.conversation", JSON.stringify(arguments[0]));
    })"""
    page.run(script, [old])
    page.reload()
    assert page.texts(".prompt, .private-mark, .content") == ["Hi", "Private", "Hello"]


@pytest.mark.not_under_wine("its WinHTTP blocks at the end of a chunk until the next one comes")
def test_a_clouds_reply_is_under_its_name_from_the_first_word(
    tab, sedum_binary, tiny_model, cloud_options, tmp_path
):
    arguments = (tiny_model, *cloud_options, "--cloud-model", "stall")
    with Server(sedum_binary, tmp_path, *arguments, SEDUM_CLOUD_API_KEY="key") as server:
        tab.open(server)
        tab.send("Hello there, and more.")
        tab.see("[data-state=streaming] .content", "Hello")
        assert tab.texts(".author")[0].split() == ["stall", "Cloud"]
        tab.click("#stop")
        tab.wait_for_reply("stopped")
        tab.reload()
        assert tab.texts(".author")[0].split() == ["stall", "Cloud"]


def test_a_restart_changes_the_author(scripted):
    scripted.send("Hi")
    scripted.stream(delta(content="Far") | {"route": {"served_by": "cloud", "model": "big"}})
    scripted.see(".author", "big")
    scripted.stream(delta(restart={"code": "cloud_failed"}), delta(content="Near"))
    scripted.see(".content", "Near")
    assert scripted.texts(".author") == ["tiny"]


def test_the_cipher_is_openssls_chacha20(page):
    key, length = bytes(range(200, 232)), 1000
    command = ["openssl", "enc", "-chacha20", "-K", key.hex(), "-iv", "00" * 16]
    expected = subprocess.check_output(command, input=bytes(length))
    words = [int.from_bytes(key[start : start + 4], "little") for start in range(0, 32, 4)]
    assert bytes(page.run(ENCRYPT_ZEROS, words, length)) == expected
