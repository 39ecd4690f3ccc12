"""Real chat templates and tokenizers on a random model, against Transformers' prompts."""

import json
import shutil

import pytest
import transformers
from support import library
from support.checkpoints import write_checkpoint
from support.downloads import download_file

SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
GRANITE_3_1 = "ibm-granite/granite-3.1-1b-a400m-instruct"
GRANITE_3_3 = "ibm-granite/granite-3.3-2b-instruct"
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "it's"]}}, "required": ["city"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "weather", "description": "Warm?", "parameters": CITY},
    }
]
QUESTION = [{"role": "user", "content": "Is Oslo warm?"}]
CALL = {"name": "weather", "arguments": {"city": "Oslo"}}
# As each family's card or template says that its model writes one.
WRITTEN = {
    SMOLLM3: f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
    GRANITE_3_1: f"<|tool_call|>{json.dumps([CALL])}",
    GRANITE_3_3: f"<|tool_call|>{json.dumps([CALL])}",
}


def with_tokenizer_of(name, folder, edit=lambda template: template):
    files = ["tokenizer.json", "tokenizer_config.json"] + ["chat_template.jinja"] * (
        name == SMOLLM3
    )
    write_checkpoint(folder, vocab_size=128256, hidden_size=48, tie_word_embeddings=True)
    (folder / "chat_template.jinja").unlink()
    for file in files:
        shutil.copyfile(download_file(name, file), folder / file)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    (folder / "chat_template.jinja").write_text(edit(tokenizer.chat_template), encoding="utf-8")
    return library.Model(library.convert(folder, folder / "model.sedum", quant="f32")), tokenizer


@pytest.fixture(scope="module", params=WRITTEN)
def family(request, tmp_path_factory):
    return request.param, *with_tokenizer_of(request.param, tmp_path_factory.mktemp("template"))


def prompt_by(tokenizer, messages, **options):
    text = tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, **options
    )
    return text, tokenizer.encode(text, add_special_tokens=False)


def test_prompts_match(family):
    _, model, tokenizer = family
    turns = [*QUESTION, {"role": "assistant", "content": "\nNo."}, *QUESTION]
    for messages in (
        QUESTION,
        turns,
        [{"role": "system", "content": "Be brief. /no_think"}, *turns],
    ):
        for tools in (None, TOOLS):
            for variables in ({}, {"enable_thinking": False}):
                ours = model.render(messages=messages, tools=tools, chat_template_kwargs=variables)
                theirs = prompt_by(tokenizer, messages, tools=tools, **variables)
                assert (ours["text"], ours["tokens"]) == theirs


def test_a_call_is_shown_in_the_familys_own_syntax(family):
    name, model, tokenizer = family
    result = {"role": "tool", "tool_call_id": "1", "content": "3 degrees"}
    made = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": CALL}]}
    ours = model.render(messages=[*QUESTION, made, result], tools=TOOLS)
    written = {"role": "assistant", "content": WRITTEN[name]}
    assert (ours["text"], ours["tokens"]) == prompt_by(
        tokenizer, [*QUESTION, written, result], tools=TOOLS
    )


def test_a_call_is_read_in_that_syntax(family):
    name, model, _ = family
    opening = model.tokenize(WRITTEN[name])[0]
    done = library.Session(model).generate(
        messages=QUESTION,
        tools=TOOLS,
        parallel_tool_calls=False,
        logit_bias={opening: 100},
        max_tokens=80,
    )
    assert (done["text"], done["finish_reason"]) == ("", "tool_calls")
    assert [call["name"] for call in done["tool_calls"]] == ["weather"]


def test_a_template_that_knows_only_xml_tools_is_given_them(tmp_path):
    def without_tools(template):
        return "{%- set tools = none -%}" + template

    model, tokenizer = with_tokenizer_of(SMOLLM3, tmp_path, without_tools)
    ours = model.render(messages=QUESTION, tools=TOOLS)
    assert ours["text"] == prompt_by(tokenizer, QUESTION, xml_tools=TOOLS)[0]
