import re

import pytest
from support.system import require_linux

COMMANDS = [
    "run",
    "pull",
    "list",
    "rm",
    "convert",
    "info",
    "tokenize",
    "eval",
    "bench",
    "embed",
    "index",
]


def test_help_lists_every_command(sedum):
    overview = sedum.text("--help")
    for command in COMMANDS:
        assert re.search(rf"^ +{command}\b", overview, re.MULTILINE)
        assert f"sedum {command}" in sedum.text(command, "--help")


def test_version_is_the_librarys(sedum):
    assert sedum.text("--version") == f"sedum {sedum.json('info')['version']}\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name a command"),
        ("rnu m", "'rnu' is not a command"),
        ("run", "MODEL"),
        ("run m", "prompt is empty"),
        ("run m why is", "in quotes"),
        ("run m hi --unheard-of", "--unheard-of"),
        ("run m hi --quant int2", "int2"),
        ("run m hi --threads 0", "--threads"),
        ("run m hi --max-tokens -1", "--max-tokens"),
        ("run m hi --seed 99999999999999999999", "--seed"),
        ("run m hi --temperature nan", "--temperature"),
        ("run m hi --top-p 1.5", "--top-p"),
        ("run m hi --raw --system s", "--raw"),
        ("run m hi --logprobs 1", "--json"),
        ("run m hi --raw --image a.png", "--raw"),
        ("run m hi --passages 3", "--index"),
        ("index", "name a command; see `sedum index --help`"),
        ("index find d q", "'find' is not a command"),
        ("index add d", "PATH"),
        ("index search d two words", "whole query in quotes"),
        ("index search d q --mode fuzzy", "fuzzy"),
        ("convert m", "--output"),
        ("info --verify", "MODEL"),
        ("eval m", "--text"),
        ("bench m -p 0 -n 0", "nothing to measure"),
    ],
)
def test_wrong_usage_is_status_2(sedum, arguments, words):
    assert words in sedum.fails(*arguments.split(), status=2)


def test_a_prompt_may_be_the_name_of_a_command(sedum, tiny_model):
    assert sedum.json("run", tiny_model, "list", "--max-tokens", 1)["usage"]["prompt_tokens"] > 0


def test_text_in_arguments_is_taken_literally(sedum, tiny_model):
    def prompt_tokens(*arguments):
        result = sedum.json("run", tiny_model, "--max-tokens", 1, *arguments)
        return result["usage"]["prompt_tokens"]

    for text in ["{}", "[a,b]", "[[aabb]]", "++", "%%", "- a list"]:
        ids = sedum.json("tokenize", tiny_model, stdin=text.encode())["ids"]
        assert prompt_tokens("--raw", text) == len(ids)
    assert prompt_tokens("hi", "--system", "") > prompt_tokens("hi")


def test_what_is_no_model_is_named(sedum, tiny_model, tmp_path):
    (tmp_path / "notes.txt").write_text("not a model " * 100)
    (tmp_path / "empty.sedum").touch()
    (tmp_path / "cut.sedum").write_bytes(tiny_model.read_bytes()[:5000])
    for name in ["notes.txt", "empty.sedum", "cut.sedum", "absent.sedum", "model.gguf", ""]:
        assert str(tmp_path / name) in sedum.fails("run", tmp_path / name, "hi")


def test_a_precision_that_the_file_lacks_is_refused(sedum, tiny_model):
    assert "is int4, not int8" in sedum.fails("run", tiny_model, "hi", "--quant", "int8")


@pytest.mark.not_under_wine("Windows has neither")
def test_starting_loads_neither_libcurl_nor_libedit(sedum, tiny_checkpoint):
    require_linux("LD_DEBUG")
    sedum.environment["LD_DEBUG"] = "files"
    loaded = sedum.run("run", tiny_checkpoint, "hi", "--max-tokens", 1).stderr
    assert b"libc.so" in loaded
    assert b"libcurl" not in loaded
    assert b"libedit" not in loaded
