"""The web page, in Chromium, against the real server."""

import json
import signal
import urllib.request

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from server.browser import TIMEOUT_SECONDS, delta

# Gives the HTML of a rendering, less the buttons and the attributes that only serve the styles.
RENDER = """
const { renderMarkdown } = await import("./markdown.js");
const root = document.createElement("div");
for (const block of renderMarkdown(arguments[0])) root.append(block);
for (const header of root.querySelectorAll("header")) header.remove();
for (const wrapper of root.querySelectorAll("div")) wrapper.replaceWith(...wrapper.children);
for (const node of root.querySelectorAll("*")) {
  for (const name of ["tabindex", "title", "target", "rel"]) node.removeAttribute(name);
}
return root.innerHTML;
"""

MEASURE_DEPTH = """
const { renderMarkdown } = await import("./markdown.js");
const depth = (node) => {
  let deepest = 0;
  for (let child = node.firstElementChild; child; child = child.nextElementSibling) {
    deepest = Math.max(deepest, depth(child));
  }
  return deepest + 1;
};
return renderMarkdown(arguments[0]).reduce((most, block) => Math.max(most, depth(block)), 0);
"""

MARKDOWN = {
    "# One\n### Three ##\n#tag": "<h1>One</h1><h3>Three</h3><p>#tag</p>",
    "a\nb\n\nc\n\n* * *": "<p>a\nb</p><p>c</p><hr>",
    "*a* **b** _c_ ~~d~~": "<p><em>a</em> <strong>b</strong> <em>c</em> <del>d</del></p>",
    "***a*** **b *c***": "<p><em><strong>a</strong></em> <strong>b <em>c</em></strong></p>",
    "*a **b** c*": "<p><em>a <strong>b</strong> c</em></p>",
    r"snake_case_name 2*3*4 a * b \*c\* **d": "<p>snake_case_name 2*3*4 a * b *c* **d</p>",
    "`*a*` `` b`c `` `d": "<p><code>*a*</code> <code>b`c</code> `d</p>",
    "```\n\tif a:\n\n  *b*\n```\nc": "<pre><code>\tif a:\n\n  *b*</code></pre><p>c</p>",
    "````\n```\na\n````": "<pre><code>```\na</code></pre>",
    "```c\nunfinished": "<pre><code>unfinished</code></pre>",
    "```c\nclosing\n``": "<pre><code>closing</code></pre>",
    "> a\n> > b": "<blockquote><p>a</p><blockquote><p>b</p></blockquote></blockquote>",
    "- a\n  - b\n- c": "<ul><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ul>",
    "- a\n\t- b": "<ul><li><p>a</p><ul><li><p>b</p></li></ul></li></ul>",
    "3. a\n\n4. b\n\nc": '<ol start="3"><li><p>a</p></li><li><p>b</p></li></ol><p>c</p>',
    "- a\n  ```\n  b\n  ```": "<ul><li><p>a</p><pre><code>b</code></pre></li></ul>",
    "| a | b |\n|---|--:|\n| c \\| d | *e* |": (
        '<table><thead><tr><th class="left">a</th><th class="right">b</th></tr></thead><tbody>'
        '<tr><td class="left">c | d</td><td class="right"><em>e</em></td></tr></tbody></table>'
    ),
    '[*a*](https://a.test/b_(c) "d")': '<p><a href="https://a.test/b_(c)"><em>a</em></a></p>',
    "[a](mailto:b@a.test) [c]": '<p><a href="mailto:b@a.test">a</a> [c]</p>',
    "(http://a.test/).": '<p>(<a href="http://a.test/">http://a.test/</a>).</p>',
    "**注意：**不要 a**(b)**": "<p><strong>注意：</strong>不要 a<strong>(b)</strong></p>",
    "Steps:\n-": "<p>Steps:\n-</p>",
    "[1]: b": "<p>[1]: b</p>",
    "![](http://a.test/) [![b](http://b.test/)](http://c.test/)": (
        '<p><a href="http://a.test/">http://a.test/</a> '
        '<a href="http://c.test/"><span>b</span></a></p>'
    ),
    "<b>a</b> &amp;": "<p>&lt;b&gt;a&lt;/b&gt; &amp;amp;</p>",
    "[a](javascript:b()) [c](/api/status)": "<p><span>a</span> <span>c</span></p>",
}

HOSTILE = """<script>window.breached = true</script>
<img src="missing.png" onerror="window.breached = true">
<svg onload="window.breached = true"></svg><iframe src="missing.html"></iframe>

[a](javascript:window.breached=true) [b](JaVaScRiPt:window.breached=true) [c](\x01javascript:1)
[d](data:text/html,x) [e](//a.test) [f](file:///x) <javascript:window.breached=true>
![picture](ORIGIN/missing.png) [quote](ORIGIN/"onmouseover="window.breached=true)

```"><script>window.breached=true</script>
</code></pre><img src=missing.png>
```
"""

WIDE = f"{'w' * 300}\n\n```\n{'code ' * 80}\n```\n\n{'| cell ' * 30}|\n{'|-' * 30}|"
WIDE += f"\n\n\\({'x+' * 90}y\\) $${'x+' * 90}y$$"


@pytest.fixture
def page(tab, smol_server):
    """The page on the real model. No test may make it complain or leave its origin."""
    tab.open(smol_server)
    yield tab
    assert tab.console() == []
    requests = tab.requests()
    assert requests
    # Chromium draws some of its own controls from data: addresses.
    assert [url for url in requests if not url.startswith((f"{smol_server.url}/", "data:"))] == []


def call(server, path, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(server.url + path, data, {"Content-Type": "application/json"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=TIMEOUT_SECONDS) as response:
        return json.load(response)


def conversation(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


def record_copies(page):
    page.run("navigator.clipboard.writeText = async (text) => { window.copied = text; }")


def test_a_streamed_reply_is_the_apis_own_answer_with_its_figures(page, smol_server):
    question = "What is the capital of France?"
    body = {"model": "smol", "messages": [{"role": "user", "content": question}], "max_tokens": 24}
    answer = call(smol_server, "/v1/chat/completions", body)["choices"][0]["message"]["content"]
    page.configure(max_tokens=24)
    page.run("document.querySelector('#memory').replaceChildren()")
    page.send(question)
    page.wait_for_reply()

    assert "Paris" in page.texts(".content")[0]
    record_copies(page)
    page.click(".actions .copy")
    assert page.run("return window.copied") == answer
    for label in ["tokens/s", "to first token", "prompt tokens/s", "cached"]:
        assert label in page.texts(".reply .figures")[0]
    for label in ["private", "mapped", "ceiling"]:
        page.see("#memory", label)


def test_a_reply_that_reaches_the_limit_says_so(page):
    page.configure(max_tokens=2)
    page.send("Tell me a long story.")
    page.see(".notice", "cut off")


def test_stop_aborts_the_request_and_keeps_the_text(scripted):
    scripted.send("Count")
    scripted.stream(delta(content="One, 二, 🌱"))
    scripted.see(".content", "One, 二, 🌱")
    scripted.click("#stop")
    scripted.wait_for_reply("stopped")
    assert scripted.run("return chats[0].signal.aborted")
    scripted.send("Go on")
    assert conversation(scripted.chat_requests()[1]) == [
        ("user", "Count"),
        ("assistant", "One, 二, 🌱"),
        ("user", "Go on"),
    ]


def test_regenerate_replaces_only_the_last_reply(scripted):
    for message, reply in [("One", "First"), ("Two", "Second")]:
        scripted.send(message)
        scripted.reply(reply)
    assert len(scripted.texts(".regenerate")) == 1
    scripted.click(".exchange:last-child .regenerate")
    scripted.reply("Again")
    assert scripted.texts(".content") == ["First", "Again"]
    assert scripted.chat_requests()[2] == scripted.chat_requests()[1] | {"min_p": 0.1}


def test_regenerate_gives_a_greedy_model_another_reply(page):
    page.configure(max_tokens=24)
    page.send("Tell me a story.")
    page.wait_for_reply()
    first = page.texts(".content")
    page.click(".regenerate")
    page.see("[data-state=finished] .versions", "2 / 2")
    assert page.texts(".content") != first


def test_regenerate_samples_more_freely_until_the_reply_differs(scripted):
    scripted.send("Hi")
    scripted.reply("Same")
    scripted.click(".regenerate")
    for count in [2, 3, 4]:
        scripted.wait(lambda count=count: len(scripted.chat_requests()) == count)
        scripted.stream(delta(content="Same"), delta("stop"))
        scripted.hang_up()
    scripted.see(".notice", "same reply again")
    assert [each.get("temperature") for each in scripted.chat_requests()] == [None, None, 1.2, 2]
    assert scripted.texts(".content, .versions") == ["Same", "2 / 2"]

    scripted.configure(temperature=0)
    scripted.click(".regenerate")
    scripted.reply("Same")
    assert [each["temperature"] for each in scripted.chat_requests()[4:]] == [0]


def test_a_double_click_on_send_does_not_stop_the_reply(scripted):
    scripted.find("#prompt").send_keys("Hi")
    ActionChains(scripted.driver).double_click(scripted.find("#send")).perform()
    scripted.reply("Hello")
    assert scripted.run("return chats.map((chat) => chat.signal.aborted)") == [False]


@pytest.mark.not_under_wine("Windows has no SIGSTOP")
def test_a_frozen_server_is_reported_and_its_reply_is_not_given_up(tab, serve, tiny_model):
    server = serve(tiny_model, "--ping", 0)
    tab.open(server)
    tab.configure(max_tokens=2)
    server.process.send_signal(signal.SIGSTOP)
    try:
        tab.send("Hi")
        tab.see("#frozen", "not answering")
    finally:
        server.process.send_signal(signal.SIGCONT)
    tab.wait_for_reply()
    assert tab.texts("#frozen") == []


def test_a_server_that_is_only_slow_is_not_reported(scripted):
    checks = "return performance.getEntriesByName(new URL('health', location).href).length"
    scripted.send("Hi")
    scripted.see(".waiting", "Reading the conversation")
    scripted.wait(lambda: scripted.run(checks), "a check of the server's health")
    assert scripted.texts("#frozen") == []
    scripted.reply("Hello")
    assert scripted.texts(".waiting") == []


def test_settings_are_sent_only_when_they_are_set(scripted):
    scripted.send("Hi")
    scripted.reply("Hello")
    scripted.configure(system_prompt="Be brief.", temperature=0, max_tokens=5)
    scripted.click(".regenerate")
    plain, configured = scripted.chat_requests()
    assert len(plain.pop("prompt_cache_key")) == 32
    assert plain == {
        "model": "smol",
        "messages": [{"role": "user", "content": "Hi"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "truncation": "auto",
        "restart": True,
        "show_sent": True,
        "private": False,
    }
    assert (configured["temperature"], configured["max_tokens"]) == (0, 5)
    assert conversation(configured) == [("system", "Be brief."), ("user", "Hi")]


def test_reasoning_folds_away_and_dropped_messages_are_reported(scripted):
    scripted.send("Think")
    scripted.stream(delta(reasoning_content="Hmm."))
    scripted.see(".reasoning[open]", "Hmm.")
    scripted.stream(delta(content="Done."), delta("stop") | {"dropped_messages": 4})
    scripted.hang_up()
    scripted.see(".notice", "4 earlier messages")
    assert scripted.texts(".reasoning") == ["Reasoning"]
    assert scripted.texts(".content") == ["Done."]


def test_failures_are_shown_and_lose_nothing(scripted):
    scripted.send("Hi")
    scripted.stream(delta(content="Half"))
    scripted.hang_up()
    scripted.see(".reply .problem", "connection broke")
    assert scripted.texts(".content") == ["Half"]

    scripted.click(".retry")
    scripted.stream({"error": {"message": "<b>out of memory</b>"}})
    scripted.see(".reply .problem", "<b>out of memory</b>")
    assert scripted.texts(".prompt, .content") == ["Hi", "Half"]

    scripted.send("Other")
    scripted.hang_up()
    scripted.wait_for_reply("failed")
    scripted.click(".exchange:last-child .edit")
    assert scripted.draft() == "Other"


def test_a_refusal_shows_the_servers_own_words(tab, smol_server):
    tab.open(smol_server)
    tab.run("document.querySelector('#model option').value = 'absent'")
    tab.send("Hi")
    tab.see(".reply .problem", "absent")
    assert tab.texts(".prompt") == ["Hi"]


def test_only_a_plain_enter_sends(scripted):
    prompt = scripted.find("#prompt")
    prompt.send_keys("a", Keys.SHIFT, Keys.ENTER, Keys.NULL, "b")
    composing = "new KeyboardEvent('keydown', { key: 'Enter', isComposing: true })"
    scripted.run(f"arguments[0].dispatchEvent({composing})", prompt)
    assert scripted.chat_requests() == []
    prompt.send_keys(Keys.ENTER)
    assert conversation(scripted.chat_requests()[0]) == [("user", "a\nb")]


def test_the_view_follows_a_reply_only_from_the_bottom(scripted):
    scroller = scripted.find("#scroller")
    below = "const [box] = arguments; return box.scrollHeight - box.clientHeight - box.scrollTop"
    scripted.send("Go")
    scripted.stream(delta(content="line\n\n" * 60 + "first"))
    scripted.see(".content", "first")
    assert scripted.run(below, scroller) <= 1

    scripted.run("arguments[0].scrollTop = 100", scroller)
    scripted.stream(delta(content="\n\nsecond"))
    scripted.see(".content", "second")
    assert scroller.get_property("scrollTop") == 100
    scripted.click("#latest")
    assert scripted.run(below, scroller) <= 1


def test_a_conversation_survives_a_reload_until_a_new_chat(scripted):
    scripted.send("One")
    scripted.reply("Whole")
    scripted.send("Two")
    scripted.stream(delta(content="Part"))
    scripted.see(".content", "Part")
    scripted.reload()
    scripted.wait_for_reply("stopped")
    assert scripted.texts(".prompt, .content") == ["One", "Whole", "Two", "Part"]
    scripted.click("#new-chat")
    scripted.reload()
    assert scripted.texts(".exchange") == []
    assert scripted.texts("#welcome")


def test_the_dashboard_shows_the_status(page, smol_server):
    status = call(smol_server, "/api/status")
    page.click("#models-tab")
    page.see("#device", status["device"]["kernels"])
    assert page.texts("#served h3") == ["smol"]
    assert len(page.texts("#installed .card")) == len(status["installed"])
    for model, card in zip(status["catalogue"], page.texts("#catalogue .card"), strict=True):
        assert ("Sees images" in card) == model.get("takes_images", False)
        assert model["licence"] in card
        assert ("Gated" in card) == model["gated"]
        assert ("Fits" in card) == model["fits"]
        assert ("Installed" in card) == model["installed"]
    for absent in ["undefined", "NaN"]:
        assert absent not in page.texts("#dashboard")[0]


def test_the_key_is_asked_for_until_it_is_right_and_then_kept(tab, serve, tiny_model):
    tab.driver.get(serve(tiny_model, "--api-key", "secret").url)
    tab.see("#key-dialog")
    tab.click("#key-cancel")
    tab.see("#trouble")
    tab.click("#reconnect")
    tab.see("#key-dialog")
    tab.find("#key").send_keys("wrong", Keys.ENTER)
    tab.see("#key-refused", "refused")
    tab.find("#key").send_keys("secret", Keys.ENTER)
    tab.see("#welcome")

    tab.reload()
    tab.configure(max_tokens=2)
    tab.send("Hi")
    tab.wait_for_reply()
    assert tab.texts("#key-dialog, #trouble") == []


def test_with_no_model_the_page_leads_to_the_catalogue(tab, serve):
    tab.open(serve())
    tab.see("#no-models", "No model is being served")
    assert not tab.find("#prompt").is_enabled()
    tab.click("#no-models a")
    tab.see("#served", "No model is being served")
    assert tab.console() == []


@pytest.mark.parametrize("width", [320, 360])
def test_nothing_overflows_a_phone(scripted, width):
    overflowing = """return [...document.querySelectorAll("html, #scroller, main > *, dialog")]
        .filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.id || "html")"""
    scripted.resize(width, 640)
    scripted.see("#show-chats")
    assert scripted.run(overflowing) == []
    assert scripted.find("#model").rect["width"] > 240
    scripted.send("w" * 60)
    scripted.reply(WIDE)
    assert scripted.run(overflowing) == []
    scripted.click("#show-chats")
    scripted.see("#chat-list")
    scripted.click("#chat-list .options")
    assert scripted.run(overflowing) == []
    scripted.click("#chat-options-cancel")
    scripted.click("#models-tab")
    scripted.see("#catalogue")
    assert scripted.run(overflowing) == []


def test_the_colours_follow_the_system(page):
    def brightness(name):
        colour = page.run("return getComputedStyle(document.body)[arguments[0]]", name)
        return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(",")))

    page.prefer("light")
    assert brightness("backgroundColor") > brightness("color")
    page.prefer("dark")
    assert brightness("backgroundColor") < brightness("color")


def test_markdown(page):
    assert {text: page.run(RENDER, text) for text in MARKDOWN} == MARKDOWN


def test_hostile_output_stays_text(scripted, smol_server):
    scripted.send("<img src=missing.png>")
    scripted.reply(HOSTILE.replace("ORIGIN", smol_server.url))
    assert scripted.run("return window.breached") is None
    assert "<script>window.breached = true</script>" in scripted.texts(".content")[0]
    active = ":is(.prompt, .content) :is(script, img, iframe, svg:not(.icon), [onmouseover])"
    assert scripted.run("return document.querySelectorAll(arguments[0]).length", active) == 0
    links = "return [...document.querySelectorAll('.content a')].map((a) => [a.origin, a.rel])"
    assert scripted.run(links) == [[smol_server.url, "noopener noreferrer"]] * 2
    fetched = "return performance.getEntriesByType('resource').map((entry) => entry.name)"
    assert not any("missing" in url for url in scripted.run(fetched))


def test_pathological_markdown_ends_and_stays_shallow(page):
    """At these lengths, a quadratic pass would run into the driver's limit for a script."""
    length = 400_000
    units = ["*", "[", "`", "> ", "- ", "1. ", "*a ", "[a](", "![", "<http:", "~~a ", " ", " #"]
    units += ["\\(", "\\[", "$a ", "\\[\n", "$$a\n"]
    texts = [unit * (length // len(unit)) + "x" for unit in units]
    texts += [
        "*a **b " * 20_000 + "c** d* " * 20_000,
        "[" * 100_000 + "a" + "](http://a.test)" * 10_000,
        "# a" + " " * length + "#" * length + "b",
        "".join(" " * 2 * level + "- a\n" for level in range(600)),
        "".join("`" * run + " " for run in range(1, 900)),
        "|a" * 5_000 + "\n" + "|-" * 5_000 + "\n" + "|b\n" * 5_000,
    ]
    for text in texts:
        assert page.run(MEASURE_DEPTH, text) <= 80, text[:20]


def test_text_that_is_nested_too_deeply_is_still_shown(page):
    html = page.run(RENDER, "- " * 200 + "deep\n\nafter")
    assert "deep" in html
    assert html.endswith("<p>after</p>")


def test_the_chosen_model_stays_chosen_when_the_storage_is_full(tab, mixed_server):
    tab.open(mixed_server)
    picker = Select(tab.find("#model"))
    picker.select_by_index(1)
    tab.run("Storage.prototype.setItem = () => { throw new DOMException('full'); }")
    picker.select_by_index(0)
    tab.run("await (await import('./status.js')).refreshStatus()")
    assert tab.find("#model").get_property("selectedIndex") == 0


def test_a_reply_says_where_it_was_served(tab, serve, tiny_model, smol_server):
    server = serve(tiny_model, "--cloud-url", smol_server.url, "--route", "cloud")
    tab.open(server)
    tab.configure(max_tokens=8)
    tab.send("What is the capital of France?")
    tab.see(".route", "Cloud: smol")
    tab.click("#private")
    tab.send("And mine?")
    tab.see(".exchange:last-child .route", "is private")
    # The conversation now holds a private message.
    tab.click("#private")
    tab.send("Go on.")
    tab.see(".exchange:nth-child(3) .route", "On this device")
    tab.click("a[href='#models']")
    tab.see("#device", "Cloud: 127.0.0.1")


def test_a_restart_replaces_what_was_shown(scripted):
    scripted.send("Hi")
    scripted.stream(delta(content="Wrong"))
    scripted.see(".content", "Wrong")
    scripted.stream(delta(restart={"code": "unsure"}))
    scripted.reply("Right")
    assert scripted.texts(".content") == ["Right"]
