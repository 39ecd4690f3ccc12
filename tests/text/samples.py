"""Text that tokenizers disagree about."""

import random

PROSE = [
    "",
    " ",
    "Hello world",
    " Hello  world!   ",
    "I'm sure they'll say we've WON'T and O'Neil's it's 'ſ 'T",
    "3 33 333 3333 1,234,567.89 ٣٤٥ ½ Ⅻ x² 2nd",
    "Tiếng Việt có dấu chồng: nghiêng, được, khuỷu, Vie\u0323\u0302t, cafe\u0301",
    "天空为什么是蓝色的？空はなぜ青いのですか。하늘은 왜 파란가요? \u1112\u1161\u11ab",
    "Почему небо голубое? ΟΔΥΣΣΕΥΣ İstanbul Straße",
    "لماذا السماء زرقاء؟ למה השמיים כחולים आकाश नीला क्यों है? ทำไมท้องฟ้าเป็นสีฟ้า",
    "🚀 👩\u200d👩\u200d👧 🇳🇿 👍🏽 ❤\ufe0f 5€ 𠀋",
    "def main():\n    if x['a'] != 1:\n\t\treturn {**y}  # done\r\n\r\n\n        pass\n",
    "getHTTPResponseCode snake_case <div class='a'></div> https://example.com/a?b=1&c=2\n/x",
    "a\u00a0b\u2003c\u3000d\u2028e\u0085f\u200bg\ufeffh\x00i\x1fj\x0b\x0ck",
    "ﬁne ＡＢＣ ① ▁ ▁▁a Ġthe <0x41>",
    " \n \n\n  \t\n a \n",
]


def texts(tokens, count=300):
    """The samples, each token in awkward company, and seeded mixtures of scraps of both."""
    yield from PROSE
    for token in tokens:
        for pattern in ("{}", "a{}b", "a{} b", "a {}  b", " {}\n\n b", "{0}{0} {0}"):
            yield pattern.format(token)

    generator = random.Random(1)
    for _ in range(count):
        scraps = []
        for _ in range(generator.randint(1, 10)):
            source = generator.choice(PROSE)
            start = generator.randint(0, len(source))
            token = generator.choice(tokens)
            choices = [source[start : start + generator.randint(1, 12)]] * 3
            choices += [token, token[:-1], generator.choice(" \n\t") * generator.randint(1, 5)]
            scraps.append(generator.choice(choices))
        yield "".join(scraps)
