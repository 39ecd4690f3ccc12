"""A random model writes whatever it is allowed to, so jsonschema judges the constraints."""

import json
import re
import shutil

import jsonschema
import pytest
import tokenizers
from support import library
from support.checkpoints import HELLO
from support.tool_templates import CALLS, template_for

TEXT = {"type": "string", "maxLength": 6}
TREE = {
    "type": "object",
    "properties": {"label": TEXT, "below": {"anyOf": [{"$ref": "#/$defs/tree"}, {"type": "null"}]}},
    "required": ["label"],
    "additionalProperties": False,
}
SCHEMAS = {
    "no_arguments": {"type": "object", "properties": {}},
    "book.trip": {
        "type": "object",
        "properties": {
            "where": {"type": "string", "format": "ipv4"},
            "code": {"type": "string", "pattern": "^[A-Z]{2}'\"\\d$"},
            "Seats": {"type": "integer", "minimum": 10, "maximum": 90, "multipleOf": 5},
            "class": {"enum": ["first", "première", "a\nb", 2, None, True, {"k": [1]}]},
            "note": {"type": ["string", "null"], "minLength": 2, "maxLength": 5},
        },
        "required": ["where", "Seats", "class"],
    },
    "book": {
        "type": "object",
        "$defs": {"tree": TREE},
        "properties": {
            "tree": {"$ref": "#/$defs/tree"},
            "flags": {"type": "array", "items": {"type": "boolean"}, "maxItems": 3},
            "odd key-é": {"type": "array", "items": TEXT, "minItems": 1, "maxItems": 2},
        },
        "required": ["tree", "odd key-é"],
        "additionalProperties": False,
    },
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Acts.", "parameters": schema}}
    for name, schema in SCHEMAS.items()
]
HISTORY = [
    *HELLO,
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"n":true}'}},
            {"id": "b", "type": "function", "function": {"name": "g", "arguments": '{"n":"cu'}},
        ],
    },
    {"role": "tool", "tool_call_id": "a", "content": "one <|im_end|>"},
    {"role": "tool", "tool_call_id": "b", "content": "two"},
]


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


@pytest.fixture(scope="module")
def model_for(tiny_checkpoint, tmp_path_factory):
    def convert(syntax, *markers, template=None):
        folder = shutil.copytree(tiny_checkpoint, tmp_path_factory.mktemp(syntax) / "checkpoint")
        (folder / "chat_template.jinja").write_text(template or template_for(syntax))
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.add_special_tokens(list(markers))
        tokenizer.save(str(folder / "tokenizer.json"))
        return library.Model(library.convert(folder, folder / "model.sedum", quant="f32"))

    return convert


@pytest.fixture(scope="module")
def model(tiny_model):
    return library.Model(tiny_model)


def sample(session, seed, **request):
    return session.generate(messages=HELLO, temperature=3, seed=seed, max_tokens=300, **request)


@pytest.mark.parametrize("syntax", [*CALLS, "plain"])
def test_every_finished_call_fits_its_schema(model_for, syntax):
    session = library.Session(model_for(syntax, '<|"|>', "<|tool_call>"))
    names, spoken = set(), b""
    for seed in range(100):
        if seed >= 14 and names == SCHEMAS.keys():
            break
        request = {"tools": TOOLS, "tool_choice": "required", "seed": seed, "logprobs": True}
        events = session.start(messages=HELLO, temperature=3, max_tokens=300, **request).events()
        done = events[-1][1]
        assert done["text"] == ""
        assert done["finish_reason"] == "length" or done["tool_calls"]
        pieces = [data for kind, data in events if kind == library.TOOL_CALL]
        for index, call in enumerate(done["tool_calls"]):
            checker = jsonschema.FormatChecker(["ipv4"])
            jsonschema.validate(call["arguments"], SCHEMAS[call["name"]], format_checker=checker)
            first, *rest = (piece for piece in pieces if piece["index"] == index)
            assert (first["id"], first["name"]) == (call["id"], call["name"])
            assert json.loads("".join(piece["arguments"] for piece in rest)) == call["arguments"]
            names.add(call["name"])
        spoken = b"".join(bytes(data["bytes"]) for kind, data in events if kind == library.LOGPROBS)
    assert names == SCHEMAS.keys()
    assert spoken.startswith(CALLS.get(syntax, '<tool_call>[{"name": "').split("{{")[0].encode())


def test_formats_hold_under_any_sampling(model):
    session = library.Session(model)
    grammar = 'start: "(" start ")" | NUMBER\nNUMBER: /[0-9]{1,3}/'
    # Under a cut-off, a random model may otherwise nest the tree for ever.
    bias = {model.tokenize("{")[0]: -20}
    book = {"response_format": schema_format(SCHEMAS["book"]), "logit_bias": bias}
    for seed, cut_off in enumerate([{}, {"top_k": 1}, {"top_p": 0.1}, {"min_p": 0.9}] * 2):
        done = sample(session, seed, **book, **cut_off)
        jsonschema.validate(json.loads(done["text"]), SCHEMAS["book"])
        pattern = {"type": "regex", "regex": "[가-힣]{2}/[a-c]{1,3}"}
        done = sample(session, seed, response_format=pattern, **cut_off)
        assert re.fullmatch(pattern["regex"], done["text"]) and done["finish_reason"] == "stop"
        text = sample(session, seed, response_format={"type": "grammar", "grammar": grammar})[
            "text"
        ]
        assert re.fullmatch(r"\(*\d{1,3}\)*", text) and text.count("(") == text.count(")")


def test_a_literal_ends_even_when_stop_tokens_are_ignored(model):
    literal = {"type": "regex", "regex": r"the <\|im_end\|> lazy dog"}
    done = library.Session(model).generate(prompt="a", response_format=literal, ignore_eos=True)
    assert (done["text"], done["finish_reason"]) == ("the <|im_end|> lazy dog", "stop")


@pytest.mark.parametrize("family", ["llama", "gemma3", "qwen3_5"])
def test_feeding_forced_tokens_together_changes_nothing(family_file, family):
    """With log-probabilities, each token has a step of its own."""
    model = library.Model(family_file(family))
    rows = {"type": "array", "items": SCHEMAS["book.trip"] | {"additionalProperties": False}}
    request = {"response_format": schema_format(rows | {"minItems": 9})}
    session = library.Session(model)
    together = sample(session, 1, **request)
    assert together["usage"]["forced_tokens"] > 50
    apart = sample(library.Session(model), 1, logprobs=True, speculate=False, **request)
    assert apart["text"] == together["text"]
    assert sample(session, 1, **request)["text"] == together["text"]


def test_a_template_without_tools_is_told_of_them(model):
    prompt = model.render(messages=HISTORY, tools=TOOLS[:1])
    system, *turns = prompt["text"].split("<|im_start|>")[1:]
    assert system.startswith("system\n") and json.dumps(TOOLS[0]) in system
    assert turns[1:3] == [
        'assistant\n<tool_call>[{"name": "f", "arguments": {"n": true}}, '
        '{"name": "g", "arguments": {}}]</tool_call><|im_end|>\n',
        "user\n<tool_response>one <|im_end|></tool_response>\n"
        "<tool_response>two</tool_response><|im_end|>\n",
    ]
    assert prompt["tokens"].count(*model.tokenize("<|im_end|>")) == 4
    assert (
        "no_arguments" not in model.render(messages=HELLO, tools=TOOLS, tool_choice="none")["text"]
    )


def test_calls_are_written_for_a_template_that_shows_only_the_tools(model_for):
    model = model_for("none", "<|tool_call_start|>", "<|tool_call_end|>")
    prompt = model.render(messages=HISTORY, tools=TOOLS[:1])
    assert prompt["text"].startswith("Acts.")
    assert "\n<|tool_call_start|>[f(n=True), g()]<|tool_call_end|><|im_end|>" in prompt["text"]
    assert model.tokenize("<|tool_call_start|>")[0] in prompt["tokens"]


def test_a_template_like_phis_takes_the_tools_in_its_system_message(model_for):
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ m.tools }}\n{% endfor %}"
    model = model_for("phi", "<|tool_call|>", "<|/tool_call|>", template=template)
    prompt = model.render(messages=HISTORY, tools=TOOLS[:1])
    assert json.dumps([TOOLS[0]["function"]]) in prompt["text"].split("\n")[0]
    assert '<|tool_call|>[{"name": "f", "arguments": {"n": true}}, ' in prompt["text"]
    assert model.tokenize("<|/tool_call|>")[0] in prompt["tokens"]
    request = {"tools": [{"name": "f"}], "tool_choice": "required", "parallel_tool_calls": False}
    assert sample(library.Session(model), 0, **request)["tool_calls"][0]["name"] == "f"


def test_a_call_that_was_cut_off_can_be_history_in_any_syntax(model_for):
    for syntax in CALLS:
        assert "two" in model_for(syntax).render(messages=HISTORY, tools=TOOLS)["text"]


def test_a_grammar_that_outgrows_its_limits_is_the_requests_fault(model):
    request = {"response_format": {"type": "regex", "regex": "(.{1,50} ?){1,100}"}, "top_p": 0.9}
    try:
        assert sample(library.Session(model), 35, ignore_eos=True, **request)["text"]
    except library.SedumError as error:
        assert error.kind == library.INVALID_ARGUMENT and "<" not in str(error)


def test_a_bias_changes_the_reply(model):
    (token,) = model.tokenize("z")
    done = library.Session(model).generate(prompt=[5, 6], max_tokens=3, logit_bias={token: 100})
    assert done["text"] == "zzz"


def function(name="f", **parameters):
    return [{"type": "function", "function": {"name": name, "parameters": parameters}}]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"response_format": schema_format({"not": {}, "x-guidance": {"lenient": True}})}, "Unsat"),
        ({"response_format": schema_format({"$ref": "other.json"})}, "other.json"),
        ({"response_format": schema_format({"$ref": "#"})}, "response_format"),
        ({"response_format": schema_format(False)}, "must be an object"),
        ({"response_format": {"type": "regex", "regex": "(a"}}, "response_format.regex"),
        ({"response_format": {"type": "regex", "regex": "a?" * 60_000}}, "the limit is 8192"),
        ({"response_format": schema_format({"items": {"pattern": "a?" * 60_000}})}, "is 8192"),
        (
            {"response_format": {"type": "grammar", "grammar": "start: " + '"a"? ' * 9000}},
            "is 8192",
        ),
        ({"response_format": schema_format({"title": "a" * 5_000_000})}, "the limit is 4194304"),
        ({"response_format": {"type": "grammar", "grammar": 'start: ("a"'}}, ".grammar"),
        ({"response_format": {"type": "grammar", "grammar": 'start: "a" start'}}, None),
        ({"response_format": {"type": "yaml"}}, "json_object"),
        ({"tools": function(properties={"a": {"minItems": "1"}})}, "tool `f`.*minItems"),
        ({"tools": function(type="string")}, "type `object`"),
        ({"tools": function("two words")}, r"tools\[0\].*name"),
        ({"tools": function() * 2}, "repeats"),
        ({"tools": [{"type": "web_search"}]}, "only functions"),
        ({"tools": function(), "tool_choice": function("g")[0]}, '"g", which is not in'),
        ({"tools": function(), "tool_choice": "any"}, "tool_choice"),
        ({"tool_choice": "required"}, "needs a list"),
        ({"logit_bias": {"333": 1}}, "below 333"),
    ],
)
def test_a_bad_rule_fails_only_its_request(model, keys, words):
    session = library.Session(model)
    if words is None:
        assert session.generate(messages=HELLO, max_tokens=600, **keys)["text"] == "a" * 600
    else:
        with pytest.raises(library.SedumError, match=words) as raised:
            session.generate(messages=HELLO, max_tokens=9, **keys)
        assert raised.value.kind == library.INVALID_ARGUMENT
    assert session.generate(messages=HELLO, max_tokens=1)["usage"]["completion_tokens"] == 1
