"""What a constraint costs in decoding speed. Without speculation, the text makes no difference."""

import json

from driver import Driver, sedum_launch
from model_files import sedum_file
from workspace import Json, Workspace, say

TOKENS = 96
ASKED = "Describe twenty cities of the world, each with its country and its population."
CITY = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "country": {"type": "string"},
        "population": {"type": "integer"},
    },
    "required": ["city", "country", "population"],
    "additionalProperties": False,
}


def schema_format(schema: Json) -> Json:
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


def forced_call(parameters: Json) -> Json:
    function = {"name": "describe", "parameters": parameters}
    return {"tools": [{"type": "function", "function": function}], "tool_choice": "required"}


LONG_TEXT = {"type": "string", "minLength": 2000}
CASES = {
    "A schema: one long string": schema_format(LONG_TEXT),
    "A schema: a list of objects": schema_format({"type": "array", "items": CITY, "minItems": 50}),
    "A regex: lower-case words only": {"response_format": {"type": "regex", "regex": "[a-z ]+"}},
    "A call: one long argument": forced_call(
        {"properties": {"text": LONG_TEXT}, "required": ["text"]}
    ),
}
SAMPLINGS: dict[str, Json] = {
    "greedy": {"temperature": 0},
    "sampled": {"temperature": 0.7, "top_k": 20, "top_p": 0.95},
}


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    with Driver(sedum_launch(workspace, sedum_file(workspace, model, quant="int4"))) as sedum:
        sedum.warm_up()
        for case, keys in CASES.items():
            asked = {"messages": [{"role": "user", "content": ASKED}]} | keys
            turns: list[tuple[str, Json]] = [
                ("on", asked),
                ("off", {"prompt": sedum.tokens(asked)}),
            ]
            result: Json = {"model": model, "case": case}
            for name, sampling in SAMPLINGS.items():
                result[name] = []
                for seed in range(rounds):
                    fixed = {
                        "max_tokens": TOKENS,
                        "ignore_eos": True,
                        "speculate": False,
                        "seed": seed,
                    }
                    done = {
                        side: sedum.ask("serve", json.dumps(request | sampling | fixed))
                        for side, request in turns
                    }
                    turns.reverse()
                    on, off = (done[side]["timings"]["decode_tps"] for side in ("on", "off"))
                    result[name].append(on / off)
                    result["forced"] = done["on"]["usage"]["forced_tokens"] / TOKENS
            say(f"{model} {case}")
            workspace.save("constraints", f"{model} {case}", result)
