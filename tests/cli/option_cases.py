"""For each option of each command, a use of it and the effect that this must have.

Arguments are written as a shell would take them. A word in capitals stands for a file or an
address that test_options.py provides.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from cli.harness import wait_until
from server.client import chat
from support.thread_limit import STARTED


@dataclass
class Case:
    """The command runs twice: with the option and `value`, and without it or with `otherwise`."""

    value: str
    effect: Callable
    context: str | None = None  # The other arguments, in place of the command's usual ones.
    otherwise: str | None = None
    probe: Callable | None = None  # What to ask of a server.
    on_terminal: bool = False
    is_live: bool = False  # Its input stays open until the command has caught up with it.


def says(words):
    """In its output, its notes, a server's answer or what it sent to the cloud."""
    return lambda given, plain: words in given.all and words not in plain.all


def stops_saying(words):
    return lambda given, plain: says(words)(plain, given)


def field(result, path):
    value = json.loads(result.output)
    for key in path.split("."):
        value = len(value) if key == "#" else value[int(key) if key.isdigit() else key]
    return value


def sets(path, value):
    return lambda given, plain: field(given, path) == value != field(plain, path)


def changes(path):
    return lambda given, plain: field(given, path) != field(plain, path)


def prints_json(given, plain):
    return json.loads(given.output.splitlines()[0]) is not None and given.output != plain.output


def writes_file(given, plain):
    return "out" in given.files and "out" not in plain.files


def starts_threads(given, plain):
    return given.all.count(STARTED) >= plain.all.count(STARTED) + 2


JSON = {"--json": Case("", prints_json)}
MEMORY = {"--memory": Case("1M", says("1 MiB is too low"))}
THREADS = {"--threads": Case("3", starts_threads, otherwise="1")}


def model_options(usual):
    return {
        **THREADS,
        **JSON,
        "--quant": Case("int8", says("not int8")),
        **MEMORY,
        "--backend": Case("reference", says("reference back end"), f"{usual} --memory 1G"),
    }


def cloud_options(usual, **more):
    """`usual` sends everything out, once it has an address."""
    routed = f"{usual} --cloud-url CLOUD"
    slow = f"{usual} --cloud-url SLOW_CLOUD"
    return {
        "--cloud-url": Case("CLOUD", says("from afar"), usual, **more),
        "--cloud-model": Case("huge", says("huge"), routed, **more),
        "--cloud-budget": Case("1", stops_saying("from afar"), routed, **more),
        "--cloud-timeout": Case("0.02", stops_saying("from afar"), slow, **more),
    }


USUAL = {
    "run": "MODEL hi --max-tokens 4",
    "serve": "MODEL",
    "transcribe": "WHISPER SOUND",
    "listen": "WHISPER -",
    "microphones": "",
    "embed": "EMBEDDER hello",
    "index add": "NEW_INDEX NOTES --model EMBEDDER",
    "index search": "INDEX fox",
    "index remove": "INDEX_COPY NOTES",
    "index list": "INDEX",
    "index info": "INDEX",
    "models": "",
    "pull": "CHECKPOINT",
    "list": "",
    "rm": "CHECKPOINT",
    "convert": "CHECKPOINT -o OUT",
    "info": "MODEL",
    "tokenize": "MODEL",
    "eval": "MODEL --text TEXT",
    "bench": "MODEL -p 4 -n 0 -r 1",
    "report": "MODEL",
    "calibrate": "MODEL --data EXAMPLES --max-tokens 1",
}

RUN = "MODEL hi --max-tokens 12 --json"
GREEDY = "MODEL hi --max-tokens 60 --ignore-eos --json"
SAMPLED = f"{RUN} --ignore-eos --temperature 2 --seed 1"
HANDED_OFF = f"{RUN} --cloud-url CLOUD --calibration DOUBTS"
GROUNDED = "MODEL fox --max-tokens 12 --json --index INDEX"
PERSONAL = "MODEL ann@example.com --route cloud --cloud-url CLOUD"
MORE_PROMPT = changes("usage.prompt_tokens")
RUN_CASES = {
    **model_options(USUAL["run"]),
    **cloud_options("MODEL hi --route cloud"),
    "--raw": Case("", MORE_PROMPT, RUN),
    "--system": Case("brief", MORE_PROMPT, RUN),
    "--messages": Case("MESSAGES", MORE_PROMPT, RUN),
    "--image": Case("PICTURE", MORE_PROMPT, "MULTIMODAL hi --max-tokens 1 --json"),
    "--audio": Case("SOUND", MORE_PROMPT, "HEARER hi --max-tokens 1 --json"),
    "--lora": Case("ADAPTER", changes("logprobs"), f"{GREEDY} --temperature 0 --logprobs 0"),
    "--no-think": Case("", MORE_PROMPT, "THINKER hi --max-tokens 1 --json"),
    "--context": Case("2", says("holds 2")),
    "--truncate": Case("", says("left out"), f"{RUN} --messages MESSAGES --context 64"),
    "--session": Case("OUT", writes_file),
    "--no-speculate": Case(
        "", sets("usage.guessed_tokens", 0), f"{GREEDY} --repetition-penalty .1"
    ),
    "--draft": Case("EMBEDDER", says("drafting is for two chat models")),
    "--quiet": Case("", stops_saying("first token")),
    "--max-tokens": Case(
        "3", sets("usage.completion_tokens", 3), "MODEL hi --ignore-eos --json", "4"
    ),
    "--temperature": Case("2", changes("text"), f"{GREEDY} --seed 1"),
    "--top-p": Case("0.05", changes("text"), SAMPLED),
    "--top-k": Case("1", changes("text"), SAMPLED),
    "--min-p": Case("0.99", changes("text"), SAMPLED),
    "--repetition-penalty": Case("0.1", changes("text"), GREEDY),
    "--presence-penalty": Case("-2", changes("text"), GREEDY),
    "--frequency-penalty": Case("-2", changes("text"), GREEDY),
    "--seed": Case("2", changes("text"), f"{GREEDY} --temperature 2", "1"),
    "--stop": Case("c", sets("text", "ab"), f"{RUN} --regex ab(cd)? --ignore-eos"),
    "--ignore-eos": Case("", sets("usage.completion_tokens", 5), "TERSE hi --max-tokens 5 --json"),
    "--logprobs": Case("2", says("top_logprobs"), RUN),
    "--schema": Case("SCHEMA", sets("text", "4711"), RUN),
    "--any-json": Case("", says('"text":"{'), RUN),
    "--regex": Case("abcd", sets("text", "abcd"), RUN),
    "--grammar": Case("GRAMMAR", sets("text", "abcd"), RUN),
    "--tools": Case("TOOLS", MORE_PROMPT, RUN),
    "--tool-choice": Case(
        "required",
        sets("finish_reason", "tool_calls"),
        "MODEL hi --json --max-tokens 80 --tools TOOLS",
        "none",
    ),
    "--index": Case("INDEX", says("Sources:")),
    "--passages": Case("1", sets("sources.#", 1), GROUNDED),
    "--index-model": Case("MODEL", stops_saying("sources"), GROUNDED),
    "--route": Case("local", stops_saying("from afar"), HANDED_OFF),
    "--no-redact": Case("", says("ann@example.com"), PERSONAL),
    "--calibration": Case("DOUBTS", says("from afar"), f"{RUN} --cloud-url CLOUD", "TRUSTS"),
    "--confidence": Case("", says("no cloud is configured"), "MODEL hi --max-tokens 2"),
    "--no-background-fit": Case("", says("is off"), "MODEL hi --max-tokens 2 --confidence"),
    "--private": Case("", stops_saying("from afar"), HANDED_OFF),
    "--share-passages": Case("", says("from afar"), f"{GROUNDED} --route cloud --cloud-url CLOUD"),
}


def asks(request=None, *more, **headers):
    def probe(server):
        response = server.ask(chat(max_tokens=12) | (request or {}), *more, **headers)
        return f"status {response.status} {response.body.decode()}"

    return probe


def transcribes(server):
    create = server.openai().audio.transcriptions.create
    return create(model="whisper-1", file=server.files["SOUND"]).text


def asks_while_busy(server):
    running = server.send(chat(ignore_eos=True))
    wait_until(lambda: server.load() == (1, 0))
    second = server.send(chat(ignore_eos=True))
    wait_until(lambda: sum(server.load()) == 2 or server.has_answered(second))
    load = server.load()
    running.close()
    second.close()
    return f"load {load}"


def waits_for_ping(server):
    connection = server.send(chat("z" * 130_000, stream=True))
    response = connection.getresponse()
    first_chunk = response.readline() + response.readline()
    connection.sock.settimeout(1.3 if "0" in server.process.args[-1:] else 60)
    try:
        return response.readline().decode()
    except TimeoutError:
        return first_chunk.decode()
    finally:
        connection.close()


def status_after_a_reply(server):
    server.ask(chat(max_tokens=1))
    return server.ask(None, "/api/status", method="GET").body.decode()


SERVED = "MODEL --calibration DOUBTS"
SERVE_CASES = {
    **model_options(USUAL["serve"]),
    **cloud_options(SERVED, probe=asks()),
    "--context": Case("2", says("holds 2"), probe=asks()),
    "--lora": Case("ADAPTER", says("status 200"), probe=asks({"model": "adapter"})),
    "--draft": Case("EMBEDDER", says("drafting is for two chat models")),
    "--alias": Case("pet", says("status 200"), probe=asks({"model": "pet"})),
    "--api-key": Case("secret", says("status 401"), probe=asks()),
    "--allow-host": Case("box.test", says("status 200"), probe=asks(Host="box.test")),
    "--allow-origin": Case(
        "https://a.test", says("status 200"), probe=asks(Origin="https://a.test")
    ),
    "--manage-models": Case("no", says("does not download"), probe=asks({}, "/api/pull")),
    "--host": Case("localhost", says("http://localhost:")),
    "--port": Case(
        "FREE_PORT", lambda given, _: f":{given.arguments[-1]}," in given.all, otherwise="0"
    ),
    "--parallel": Case("1", says("load (1, 1)"), "ENDLESS", probe=asks_while_busy),
    "--queue": Case("0", says("load (1, 0)"), "ENDLESS --parallel 1", probe=asks_while_busy),
    "--ping": Case("1", says(": ping"), "ENDLESS --backend reference", "0", waits_for_ping),
    "--route": Case(
        "local", stops_saying("from afar"), f"{SERVED} --cloud-url CLOUD", probe=asks()
    ),
    "--no-redact": Case(
        "",
        says("ann@example.com"),
        f"{SERVED} --cloud-url CLOUD",
        probe=asks(chat("ann@example.com")),
    ),
    "--calibration": Case("DOUBTS", says("from afar"), "MODEL --cloud-url CLOUD", "TRUSTS", asks()),
    "--confidence": Case("", says('"ready"'), "MODEL", probe=status_after_a_reply),
    "--no-background-fit": Case(
        "", says("is off"), "MODEL --confidence", probe=status_after_a_reply
    ),
    "--cloud-speech-model": Case(
        "ears",
        says("ears"),
        "WHISPER --cloud-url CLOUD --route cloud --no-redact",
        probe=transcribes,
    ),
}


def speech_cases(usual):
    routed = f"{usual} --cloud-url CLOUD"
    sent = f"{routed} --route cloud"
    unsure = f"{routed} --min-confidence 1 --no-redact"
    return {
        **model_options(usual),
        **cloud_options(f"{usual} --route cloud --no-redact"),
        "--language": Case("de", says('"language":"de"'), f"{usual} --json", "en"),
        "--translate": Case("", says("/translations"), f"{sent} --no-redact"),
        "--prompt": Case("Sedum", says("Sedum"), f"{sent} --no-redact"),
        "--timestamps": Case("", says('"word":'), f"PARAKEET {usual.split()[1]} --json"),
        "--route": Case("local", stops_saying("from afar"), unsure),
        "--private": Case("", stops_saying("from afar"), unsure),
        "--no-redact": Case("", says("from afar"), f"{sent} --prompt ann@example.com"),
        "--min-confidence": Case("1", says("from afar"), f"{routed} --no-redact", "0"),
    }


EMBED = f"{USUAL['embed']} --json"
CALIBRATE = f"{USUAL['calibrate']} --json"
CONVERT = f"{USUAL['convert']} --json"
CASES = {
    "run": RUN_CASES,
    "serve": SERVE_CASES,
    "transcribe": {
        **speech_cases(USUAL["transcribe"]),
        "--format": Case("vtt", says("WEBVTT")),
        "--quiet": Case("", stops_saying("real time")),
    },
    "listen": {
        **speech_cases(USUAL["listen"]),
        "--device": Case("absent", says("`absent`"), "WHISPER", "missing"),
        "--rate": Case(
            "32000",
            lambda given, plain: given.output != plain.output,
            "WHISPER - --cloud-url CLOUD --route cloud --no-redact --no-partials --json",
        ),
        "--pause": Case(
            "0.1",
            lambda given, plain: given.output != plain.output,
            "WHISPER - --no-partials --json",
        ),
        "--no-partials": Case("", stops_saying('"final":false'), "WHISPER - --json", is_live=True),
        "--quiet": Case("", stops_saying("\x1b[K"), on_terminal=True),
    },
    "microphones": JSON,
    "embed": {
        **model_options(USUAL["embed"]),
        "--prompt-name": Case("query", changes("usage.tokens"), EMBED),
        "--prompt": Case("about", changes("usage.tokens"), EMBED),
        "--dimensions": Case("3", sets("embeddings.0.#", 3), EMBED),
        "--normalize": Case("", changes("embeddings"), EMBED),
        "--truncate": Case("", says("were cut"), "EMBEDDER " + "a." * 300),
    },
    "index add": {
        **model_options(USUAL["index add"]),
        "--format": Case("text", changes("passages"), f"{USUAL['index add']} --json"),
        "--model": Case("EMBEDDER", says("added"), "NEW_INDEX NOTES"),
    },
    "index search": {
        **model_options(USUAL["index search"]),
        "--limit": Case("1", sets("#", 1), "INDEX fox --json"),
        "--mode": Case("keywords", sets("#", 1), "INDEX fox --json"),
        "--model": Case("MODEL", stops_saying("notes.md")),
    },
    "index remove": JSON,
    "index list": JSON,
    "index info": JSON,
    "models": JSON,
    "list": JSON,
    "pull": {
        **MEMORY,
        **THREADS,
        **JSON,
        "--quant": Case("int8", sets("quant", "int8"), "CHECKPOINT --json"),
    },
    "rm": {"--quant": Case("int8", says("int8"))},
    "convert": {
        **MEMORY,
        **THREADS,
        **JSON,
        "--output": Case("OUT", writes_file, "CHECKPOINT", "NEW_INDEX"),
        "--quant": Case("f32", changes("bytes"), CONVERT),
        "--bits": Case("30", changes("bytes"), CONVERT),
        "--cache": Case("f32", lambda given, plain: given.files != plain.files),
        "--lora": Case("ADAPTER", lambda given, plain: given.files != plain.files),
    },
    "info": {
        **model_options(USUAL["info"]),
        "--context": Case("64", sets("memory.context", 64), "MODEL --json"),
        "--verify": Case("", says("all correct"), "MODEL"),
    },
    "tokenize": model_options(USUAL["tokenize"]),
    "eval": {
        **model_options(USUAL["eval"]),
        "--text": Case("TEXT", changes("tokens"), "MODEL --json", "NOTES"),
        "--against": Case("MODEL", says("top-1 agreement")),
        "--tokens": Case("4", sets("tokens", 3), f"{USUAL['eval']} --json"),
    },
    "bench": {
        # Measuring the machine's limits is slow, and only a chat model's results need it.
        **{
            name: Case(
                case.value,
                case.effect,
                (case.context or USUAL["bench"]).replace("MODEL", "EMBEDDER"),
                case.otherwise,
            )
            for name, case in model_options(USUAL["bench"]).items()
        },
        "--prompt-tokens": Case("200", changes("texts"), "EMBEDDER -r 1 --json"),
        "--repeats": Case("2", sets("prefill_tps_runs.#", 2), "EMBEDDER -p 4 --json"),
        "--decode-tokens": Case("3000", says("context of 6000"), "MODEL -p 1 -d 3000"),
        "--depth": Case("3000", says("context of 6000"), "MODEL -p 3000"),
    },
    "report": {**JSON, "--threads": Case("3", says("3 threads"), otherwise="1")},
    "calibrate": {
        **model_options(USUAL["calibrate"]),
        "--data": Case("EXAMPLES", sets("examples", 120), CALIBRATE),
        "--cloud-share": Case("1", changes("cloud_share"), CALIBRATE, "0"),
        "--error-rate": Case("1", changes("cloud_share"), CALIBRATE, "0"),
        "--max-tokens": Case("6", changes("entropy_auroc"), "MODEL --data EXAMPLES --json", "1"),
        "--output": Case("OUT", writes_file),
    },
}
