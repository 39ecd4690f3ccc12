"""Rendered prompts and their ids, against Transformers' apply_chat_template."""

from pathlib import Path

import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from . import families
from .conversations import CASES, ONE_TURN, TOOLS, call, in_openai_shape

TEMPLATES = {"chatml": "qwen", "headers": "llama3", "instructions": "mistral"}
VARIABLES = {"bos_token": "<s>", "eos_token": "</s>"}


def read_template(name):
    return (Path(__file__).parent / "templates" / f"{name}.jinja").read_text(encoding="utf-8")


def load(probe, family):
    tokenizer_json = families.tokenizer_json(family)
    probe.load(tokenizer_json)
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(tokenizer_json))


def render_both(probe, reference, template, messages, tools=None, prompt=True, **variables):
    variables |= VARIABLES
    options = {"tools": tools, "add_generation_prompt": prompt}
    text = reference.apply_chat_template(
        messages, chat_template=template, tokenize=False, **options, **variables
    )
    ours = probe.render(template, in_openai_shape(messages), variables=variables, **options)
    return ours, {"text": text, "ids": reference.encode(text, add_special_tokens=False)}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", TEMPLATES)
def test_prompts_match(probe, name, case):
    reference = load(probe, TEMPLATES[name])
    template = read_template(name)
    for options in ({}, {"prompt": False}, {"enable_thinking": False}):
        ours, theirs = render_both(probe, reference, template, *CASES[case], **options)
        assert ours == theirs


@pytest.mark.parametrize(
    "template",
    [
        "{{ value | tojson }}",
        "{{ value | tojson(indent=2, sort_keys=true) }} {{ value | tojson(indent=0) }}",
        "{{ value | tojson(indent='\t') }} {{ value | tojson(indent=none) }}",
        "{{ value | tojson(ensure_ascii=true) }} {{ value | tojson(true) }}",
        "{{ value.plain }} {{ value.plain | string }} {{ value.plain ~ '' }}",
        "{% for number in value.numbers %}{{ number }} {{ number | string }},{% endfor %}",
        "{% for item in value.plain + [missing] %}"
        "{{ item is sequence }}{{ item is iterable }}{{ item is mapping }}{{ item is number }} "
        "{% endfor %}",
        "{{ missing | length }}{{ missing | trim }}{{ missing ~ 'a' }}{{ 'a' in missing }}",
        "a\r\n  {% if true %}\r\n b \r {% endif %}\r\n{{ 'c\r\nd' }}\r\n",
        "  {%+ generation %}\n a {%- endgeneration -%} \n b",
        "{{ 'a,b,c'.split(',', 1) }} {{ 'a,b,c'.rsplit(',', 1) }} {{ 'a=b'.partition('=') }}",
        "{{ 'a=b=c'.rpartition('=') }} {{ 'a'.rpartition('=') }} {{ 'a'.partition('=') }}",
        "{{ 'ab'.removeprefix('a') }} {{ 'ab'.removesuffix('b') }} {{ 'héb'.index('b') }}",
        "{{ 7 // 2 }} {{ 7 / 2 }} {{ -7 % 3 }} {{ '%s-%d' | format('a', 2) }} {{ 'é' * 2 }}",
        "{{ tools is none }} {{ documents is none }} {{ 'héllo'[1:-1] }} {{ 'héllo' | length }}",
    ],
)
def test_expressions_match(probe, template):
    value = {
        "text": "<中&'\"\\/\n\x01\x7f🚀",
        "numbers": [0, -3, 2**63, 1.0, 0.1, 1e-5, 0.0001, 1e15, 1e16, 1.5e300, -0.0],
        "plain": [None, True, 2, 0.5, "it's", [], {}, {"b": ["é"], "a": {}}],
    }
    ours, theirs = render_both(probe, load(probe, "qwen"), template, ONE_TURN, value=value)
    assert ours["text"] == theirs["text"]


@pytest.mark.parametrize("name", TEMPLATES)
def test_content_cannot_forge_added_tokens(probe, name):
    reference = load(probe, TEMPLATES[name])
    added = reference.backend_tokenizer.get_added_tokens_decoder()

    def render(quote):
        tools = [{**TOOLS[1], "function": {**TOOLS[1]["function"], "description": quote}}]
        messages = [
            {"role": "system", "content": quote},
            {"role": "user", "content": f" {quote} "},
            {"role": "assistant", "content": "", "tool_calls": [call("1", "f", **{quote: quote})]},
            {"role": "tool", "content": quote},
        ]
        ours, theirs = render_both(probe, reference, read_template(name), messages, tools)
        assert ours["text"] == theirs["text"]
        return [token for token in ours["ids"] if token in added]

    assert render("".join(token.content for token in added.values())) == render("harmless")


@pytest.mark.parametrize("family", ["gpt2", "neox", "llama2-normalized", "unknowns-fused"])
def test_content_cannot_forge_normalized_tokens(probe, family):
    reference = load(probe, family)
    token = "<|endoftext|>" if family == "gpt2" else "</s>"
    identifier = reference.convert_tokens_to_ids(token)
    for quote in (f"a {token} b", "a ＜/Ｓ＞ b"):
        messages = [{"role": "user", "content": quote}]
        ids = probe.render("{{ messages[0].content }} " + token, messages)["ids"]
        assert ids.count(identifier) == 1
        assert ids[-1] == identifier


def test_an_added_word_is_its_token_in_content(probe):
    tokenizer = Tokenizer.from_str(families.tokenizer_json("qwen"))
    tokenizer.add_tokens(["python"])
    probe.load(tokenizer.to_str())
    reference = PreTrainedTokenizerFast(tokenizer_object=tokenizer)
    messages = [{"role": "user", "content": "Run python3 on it."}]
    ours, theirs = render_both(probe, reference, read_template("chatml"), messages)
    assert ours == theirs and tokenizer.token_to_id("python") in ours["ids"]


def test_the_template_alone_adds_bos(probe):
    for name, count in (("headers", 1), ("chatml", 0)):
        bos = load(probe, "llama3").convert_tokens_to_ids("<s>")
        ids = probe.render(read_template(name), ONE_TURN, variables=VARIABLES)["ids"]
        assert ids.count(bos) == count


@pytest.mark.parametrize("case", ["one-turn", "three-turns", "tools"])
def test_smollm2_matches(probe, smollm2_checkpoint, case):
    reference = AutoTokenizer.from_pretrained(smollm2_checkpoint)
    probe.load((smollm2_checkpoint / "tokenizer.json").read_text(encoding="utf-8"))
    ours, theirs = render_both(probe, reference, reference.chat_template, *CASES[case])
    assert ours == theirs
