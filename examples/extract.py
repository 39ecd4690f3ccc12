"""Turns free text into JSON that is certain to fit a schema.

python examples/extract.py smollm2:360m "A table for 4 on Friday, please. The name is Ada."
"""

import json
import sys

import sedum

BOOKING = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 40, "description": "Who is booking"},
        "guests": {"type": "integer", "minimum": 1, "maximum": 12},
        "day": {"enum": ["Friday", "Saturday", "Sunday"]},
    },
    "required": ["name", "guests", "day"],
}

name, text = sys.argv[1:]
session = sedum.Session(sedum.Model(sedum.Store().pull(name)))
completion = session.chat(f"Extract the booking from this message: {text}", schema=BOOKING).result()
if completion.finish_reason != "stop":
    sys.exit("The answer was cut short, so it is not whole JSON.")
print(json.dumps(json.loads(completion.text), indent=2))
