"""Small chat templates that show tools and calls in each family's way."""

CALLS = {
    "hermes": "<tool_call>\n"
    '{"name": "{{ call.name }}", "arguments": {{ call.arguments | tojson }}}\n</tool_call>',
    "tags": "<tool_call>\n<function={{ call.name }}>\n{% for key, _ in call.arguments | items %}"
    "<parameter={{ key }}>\n{{ call.arguments[key] }}\n</parameter>\n{% endfor %}"
    "</function>\n</tool_call>",
    "python": "<|tool_call_start|>[{{ call.name }}({% for key in call.arguments %}"
    "{{ key }}={{ call.arguments[key] }}{% endfor %})]<|tool_call_end|>",
    "gemma": "<|tool_call>call:{{ call.name }}{{ '{' }}{% for key in call.arguments %}"
    "{{ key }}:{{ call.arguments[key] }}{% endfor %}}<tool_call|>",
    "mistral": "[TOOL_CALLS]{{ call.name }}[ARGS]{{ call.arguments | tojson }}",
    "llama": '{"name": "{{ call.name }}", "parameters": {{ call.arguments | tojson }}}',
}


def template_for(syntax):
    return (
        "{% for tool in tools or [] %}{{ tool.function.description }}{% endfor %}"
        "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}"
        "{% for each in message.tool_calls or [] %}{% set call = each.function %}"
        + CALLS.get(syntax, "")
        + "{% endfor %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    )
