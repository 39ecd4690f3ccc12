"""Conversations in the shape that Transformers takes, where arguments are objects."""

import copy
import json

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": '查询天气, for <a> "place" & its\tday\'s end 🌧',
            "parameters": {
                "type": "object",
                "properties": {
                    "place": {"type": "string", "description": "城市"},
                    "unit": {"type": "string", "description": "Unit", "enum": ["°C", "°F"]},
                    "days": {"type": "array", "description": "Days", "items": {"type": "integer"}},
                    "margin": {"type": "number", "description": "Margin", "default": 0.5},
                    "hourly": {"type": "boolean", "description": "By hour", "default": False},
                },
                "required": ["place"],
            },
        },
    },
    {
        "type": "function",
        "function": {
            "name": "get_time",
            "description": "The time.",
            "parameters": {"type": "object", "properties": {}, "required": []},
        },
    },
]


def call(identifier, name, **arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": identifier, "type": "function", "function": function}


WEATHER = call("call00001", "get_weather", place="北京", days=[1, 2], margin=2.0, hourly=True)
ONE_TURN = [{"role": "user", "content": "Why is the sky blue?"}]
THREE_TURNS = [
    {"role": "system", "content": "Be brief. "},
    {"role": "user", "content": "  Héllo\r\n世界 🚀\n"},
    {"role": "assistant", "content": "<think>\nA greeting.\n</think>\n\nHi!"},
    {"role": "user", "content": "{{ 1 + 1 }} {% raw %} 'a' \"b\" \\n"},
    {"role": "assistant", "content": "Two.", "reasoning_content": "Add them."},
    {"role": "user", "content": "Thanks"},
]
TOOL_TURNS = [
    *THREE_TURNS[:3],
    {"role": "user", "content": "Weather in 北京?"},
    {"role": "assistant", "content": "", "tool_calls": [WEATHER]},
    {"role": "tool", "tool_call_id": "call00001", "name": "get_weather", "content": '{"c": 21}'},
    {"role": "assistant", "content": "It is 21 °C."},
    {"role": "user", "content": "Again, with the time"},
]
PARALLEL_CALLS = [
    *ONE_TURN,
    {"role": "assistant", "content": None, "tool_calls": [WEATHER, call("call00002", "get_time")]},
    {"role": "tool", "tool_call_id": "call00001", "name": "get_weather", "content": "Sunny"},
    {"role": "tool", "tool_call_id": "call00002", "name": "get_time", "content": "007"},
]

CASES = {
    "one-turn": (ONE_TURN, None),
    "three-turns": (THREE_TURNS, None),
    "tools": (TOOL_TURNS, TOOLS),
    "parallel-calls": (PARALLEL_CALLS, TOOLS),
}


def in_openai_shape(messages):
    messages = copy.deepcopy(messages)
    for message in messages:
        for tool_call in message.get("tool_calls", []):
            tool_call["function"]["arguments"] = json.dumps(tool_call["function"]["arguments"])
    return messages
