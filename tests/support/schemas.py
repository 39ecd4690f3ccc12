"""Random JSON Schemas and values, drawn from so few parts that a value often fits a schema."""

KEYS = ["a", "b", "ab", "é/~"]
LEAVES = [None, True, False, 0, 1, -3, 12, 2.5, 0.25, "", "a", "ab", "b1", "é模"]
PATTERNS = ["^a", "b$", "^[a-z]{1,2}$", "^(?!a).", "[0-9]"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def any_value(random, depth=2):
    kind = random.random() if depth else 0
    if kind < 0.4:
        return random.choice(LEAVES)
    if kind < 0.6:
        return [any_value(random, depth - 1) for _ in range(random.randrange(4))]
    return {key: any_value(random, depth - 1) for key in random.sample(KEYS, random.randrange(4))}


def any_schema(random, depth=2):
    """With every keyword that validates. It may refer to `#/$defs/shared`."""

    def part():
        return any_schema(random, depth - 1)

    def parts():
        return [part() for _ in range(random.randint(1, 3))]

    def count():
        return random.randrange(3)

    keywords = {
        "type": lambda: random.sample(TYPES, random.randint(1, 5)),
        "enum": lambda: [any_value(random, 1) for _ in range(6)],
        "pattern": lambda: random.choice(PATTERNS),
        "multipleOf": lambda: random.choice([2, 3, 0.5]),
        "required": lambda: random.sample(KEYS, count()),
        "dependentRequired": lambda: {random.choice(KEYS): random.sample(KEYS, 1)},
        "uniqueItems": lambda: True,
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], count),
        **{end + of: count for end in ("min", "max") for of in ("Length", "Items", "Properties")},
    }
    if depth > 0:
        keywords |= {
            "$ref": lambda: "#/$defs/shared",
            "properties": lambda: {key: part() for key in random.sample(KEYS, 2)},
            "patternProperties": lambda: {text: part() for text in random.sample(PATTERNS, 2)},
            "dependentSchemas": lambda: {random.choice(KEYS): part()},
            **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], parts),
            **dict.fromkeys(["not", "if", "then", "else", "items", "contains"], part),
            **dict.fromkeys(["propertyNames", "additionalProperties"], part),
        }
    if random.random() < 0.08:
        return random.random() < 0.5
    names = random.sample(sorted(keywords), random.randint(1, 5 if depth else 2))
    return {name: keywords[name]() for name in names}


def finite_schema(random, depth=2):
    """A schema that compiles to a grammar, and whose values a random model will finish."""

    def part():
        return finite_schema(random, depth - 1)

    def record(keys):
        required = random.sample(keys, 1)
        return {"type": "object", "properties": {key: part() for key in keys}, "required": required}

    leaves = [
        {"type": "number"},
        {"type": "integer", "minimum": -5},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 100},
        {"type": "string", "maxLength": 3},
        {"type": "string", "pattern": "^[a-c]{2}\\d$"},
        {"enum": random.sample(LEAVES, 3)},
        *({"type": "string", "format": name} for name in ("date", "date-time", "time", "duration")),
        {"type": "string", "format": random.choice(["uuid", "ipv4", "ipv6", "hostname", "email"])},
    ]
    branches = [
        lambda: record(random.sample(KEYS, 3)),
        lambda: {"allOf": [record(KEYS[:2]), record(KEYS[2:])]},
        lambda: {"anyOf": [part(), part()]},
        lambda: {"type": "array", "items": part(), "minItems": 1, "maxItems": 3},
        lambda: {
            "type": "object",
            "patternProperties": {"^(a|ab|abc|b)$": part()},
            "additionalProperties": False,
            "minProperties": random.randint(1, 4),
        },
    ]
    return random.choice(branches)() if depth else random.choice(leaves)
