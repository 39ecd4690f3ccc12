"""After a call, a model goes on to an answer, and no markup reaches the user."""

import json
import shutil

import pytest
from support import library

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "get_weather", "description": "Get the weather in a city.", "parameters": CITY}
QUESTION = {"role": "user", "content": "What is the weather in Oslo?"}
CALL = {"id": "c", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
ANSWERED = [
    QUESTION,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "Sunny, 21 C in Oslo"},
]
GREEDY = {"temperature": 0, "max_tokens": 60}


@pytest.fixture(scope="module")
def smol(smol_model):
    return library.Model(smol_model)


def with_template(checkpoint, folder, template):
    shutil.copytree(checkpoint, folder / "model", copy_function=shutil.copyfile)
    (folder / "model/chat_template.jinja").write_text(template)
    return library.Model(library.convert(folder / "model", folder / "model.sedum"))


@pytest.fixture(scope="module")
def stranger(smollm2_checkpoint, tmp_path_factory):
    """The same weights, as a model that Sedum knows nothing of."""
    config = json.loads((smollm2_checkpoint / "tokenizer_config.json").read_text())
    template = config["chat_template"].replace("named SmolLM", "named Ada")
    return with_template(smollm2_checkpoint, tmp_path_factory.mktemp("stranger"), template)


def test_smollm2_is_offered_tools_in_its_own_words_and_then_answers_without_them(smol):
    offer = smol.render(messages=[QUESTION], tools=[WEATHER])["text"]
    assert offer.startswith("<|im_start|>system\nYou are an expert in composing functions.")
    for choice in ("auto", "none"):
        request = {"messages": ANSWERED, "tools": [WEATHER], "tool_choice": choice}
        assert "<tool" not in smol.render(**request)["text"]
        done = library.Session(smol).generate(**request, **GREEDY)
        assert "21" in done["text"] and not done["tool_calls"]


def test_a_model_that_declines_to_call_is_asked_without_the_tools(smol):
    request = {"messages": [{"role": "user", "content": "Hello!"}], **GREEDY}
    declining = {smol.tokenize("<|im_end|>")[0]: 100}
    done = library.Session(smol).generate(**request, tools=[WEATHER], logit_bias=declining)
    assert done["usage"]["prompt_tokens"] == len(smol.render(**request)["tokens"])


@pytest.mark.parametrize("seed", range(6))
def test_a_call_that_has_its_result_is_not_made_again(stranger, seed):
    """The bias makes it start with markup whenever it may."""
    only_oslo = WEATHER | {"parameters": CITY | {"properties": {"city": {"const": "Oslo"}}}}
    request = {"tools": [only_oslo], "logit_bias": {stranger.tokenize("<")[0]: 12}, "seed": seed}
    request |= {"temperature": 0.3, "max_tokens": 60, "parallel_tool_calls": False}
    events = library.Session(stranger).start(messages=ANSWERED, **request).events()
    done = events[-1][1]
    assert done["text"] == "".join(data for _, data in events[:-1]) != ""
    assert not done["tool_calls"] and done["stop_string"] is None
    assert not any(marker in done["text"] for marker in ("tool_call>", "tool_response>"))


def test_an_agent_that_must_call_moves_on_to_its_other_tool(tiny_model):
    session = library.Session(library.Model(tiny_model))
    request = {"tools": [{"name": "a"}, {"name": "b"}], "tool_choice": "required"}
    request |= {"parallel_tool_calls": False, "temperature": 0}
    for made, other in ("ab", "ba"):
        call = {"id": "c", "function": {"name": made, "arguments": "{}"}}
        turns = [QUESTION, {"role": "assistant", "tool_calls": [call]}, ANSWERED[2]]
        events = session.start(messages=turns, **request).events()
        assert [data["name"] for _, data in events[:-1] if "name" in data] == [other]


def test_hundreds_of_tools_are_computed_once(endless_model):
    session = library.Session(library.Model(endless_model))
    tools = [{"name": f"t{index}"} for index in range(200)]
    options = {"tools": tools, "max_tokens": 1}
    first = session.generate(messages=[QUESTION], **options)["usage"]
    second = session.generate(messages=ANSWERED, **options)["usage"]
    assert second["cached_tokens"] >= first["prompt_tokens"] - 1 > 5000
