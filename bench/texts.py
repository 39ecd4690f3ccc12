"""The benchmark's prompts. A language model wrote them, and none is in the calibration text."""

import json
import re

from workspace import ROOT, Json

START_TEXT = (
    "The ferry left the harbour a little after dawn, and by the time the fog had lifted the "
    "passengers could see the whole chain of islands, green and grey, stretching away to the north "
    "as far as the edge of the open sea."
)

CONVERSATIONS = [
    [
        "My sourdough comes out flat and dense every time. What am I doing wrong?",
        "The usual cause is a starter that is not active enough. Feed it twice a day until it "
        "doubles within six hours, and use it near its peak. Then let the dough rise somewhere "
        "warm until it has grown by half, rather than going by the clock.",
        "Can I leave it in the fridge overnight?",
        "Yes. Shape the loaf first, cover it, and bake it straight from the fridge. The cold slows "
        "the yeast, deepens the flavour and makes the dough easier to score.",
    ],
    [
        "A train covers 180 km in 2 hours and 15 minutes. What is its average speed?",
        "First write the time in hours: 2 hours and 15 minutes is 2.25 hours. Speed is distance "
        "divided by time, so 180 / 2.25 = 80. The average speed is 80 km/h.",
    ],
    [
        "How do I count the rows for each customer in SQL, with the largest first?",
        "Group by the customer and sort by the count:\n\n```sql\nSELECT customer_id, COUNT(*) AS "
        "total\nFROM orders\nGROUP BY customer_id\nORDER BY total DESC;\n```\n\nAdd `LIMIT 10` if "
        "you only want the top ten.",
    ],
    [
        "Please write a short, polite note asking my neighbour to trim their hedge.",
        "Dear Mrs Okafor,\n\nI hope you are well. Your hedge has grown over our path this summer, "
        "and it is getting hard to pass with the pram. Would you mind having it cut back when you "
        "have a moment? I would be glad to lend a hand.\n\nBest wishes,\nTom",
    ],
    [
        "Why do leaves change colour in autumn?",
        "Leaves are green because of chlorophyll, which the tree keeps replacing all summer. As "
        "the days shorten it stops, and the yellow and orange pigments that were there all along "
        "begin to show. Some trees also make red pigments from sugar trapped in the leaf, which is "
        "why bright days and cool nights give the strongest colours.",
    ],
]

MINUTES = (
    "The garden committee met on Tuesday evening in the village hall. Margaret opened the meeting "
    "and thanked everyone who had helped to clear the eastern beds. The treasurer reported that "
    "the plant sale had raised enough to repair the greenhouse roof, and that the work would begin "
    "in the second week of March. Members agreed to move the compost bins away from the gate, to "
    "buy two more water butts, and to invite the primary school to plant the sunflower border. "
    "Margaret will write to the council about the broken fence before the next meeting."
)

FUNCTION = """def summarise(items):
    total = 0
    largest = None
    for item in items:
        if item.price is None:
            continue
        total += item.price * item.quantity
        if largest is None or item.price > largest.price:
            largest = item
    average = total / len(items) if items else 0
    return {"total": total, "average": average, "largest": largest}
"""

COPYING_TASKS = {
    "Edit prose": "Rewrite this text word for word, but change the name Margaret to Helen.\n\n"
    + MINUTES,
    "Edit code": "Rename the function to `report` and print the whole function again, with no "
    f"other change.\n\n```python\n{FUNCTION}```",
}
FREE_TASKS = {
    "Story": "Write a story about a girl who finds a map inside an old clock.",
    "Explanation": "Explain in detail how vaccines train the immune system.",
}


def chat_request(turns: list[str]) -> Json:
    roles = ("user", "assistant")
    messages = [{"role": roles[index % 2], "content": turn} for index, turn in enumerate(turns)]
    return {"messages": messages}


def converter_conversations() -> list[list[str]]:
    """Those that Sedum's converter calibrates and measures on, read from its source."""
    source = (ROOT / "src" / "checkpoint" / "calibration_text.cc").read_text()
    literal = r'"(?:[^"\\\n]|\\.)*"'
    return [
        [
            "".join(map(json.loads, re.findall(literal, turn)))
            for turn in re.findall(rf"(?:{literal}\s*)+", array)
        ]
        for array in source.split("constexpr std::array")[1:]
    ]
