"""Prints the stripped size of a build's shared library by part, from its link map.

usage: size.py BUILD
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from workspace import run

# The first pattern that matches a section's name and its object file's gives its part.
PARTS = {
    "Grammars (llguidance)": r"(llguidance|derivre|toktrie).*libsedum_foreign",
    "The schema validator (boon)": r"(boon|fluent_uri|idna|\durl\d).*libsedum_foreign",
    "Audio files and resampling": (
        r"(symphonia|rubato|rustfft|audioadapter|opus_pure|rusty_aac|codec_core).*libsedum_foreign"
    ),
    "SQLite": r"sqlite3\.o",
    "Image files": r"(image_webp|zune_|\d(image|png|gif)\d|weezl|deflate|miniz).*libsedum_foreign",
    "Chat templates (MiniJinja)": r"(minijinja|memo_map|indexmap|serde).*libsedum_foreign",
    "Regular expressions": r"(regex|aho_corasick|bit_set|memchr).*libsedum_foreign",
    "Unicode tables, hashes, glue and Rust's own library": r"libsedum_foreign",
    "Kernels": r"\((scalar|avx\w+|neon|dotprod|i8mm)\.cc",
    "Converter, with its readers": r"unity_(convert|checkpoint)",
    "Accelerators, with the shaders": r"unity_0_",  # Only their units have no name.
    "Model store": r"unity_store",
    "Tokenizer and text": r"unity_text",
    "The rest of the engine, with JSON and formatting": r"libsedum_core",
}
SECTION = re.compile(r"^ (\.(?:text|rodata|data|gcc_except)\S*)\s+0x\w+ +0x(\w+) (.+)$", re.M)


def main(build: Path) -> None:
    sizes: Counter[str] = Counter()
    placed = (build / "libsedum.map").read_text().split("Linker script and memory map")[1]
    for section, size, file in SECTION.findall(placed):
        origin = f"{section} {file}"
        if part := next((name for name in PARTS if re.search(PARTS[name], origin)), None):
            sizes[part] += int(size, 16)

    strip = re.findall(r"^CMAKE_STRIP:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)[0]
    with tempfile.NamedTemporaryFile() as stripped:
        run([strip, "-o", stripped.name, build / "libsedum.so"])
        total = Path(stripped.name).stat().st_size
    rest = ("Unwinding tables, relocations and padding", total - sizes.total())
    print("| Part | MB |\n|---|---|")
    for part, size in [*sizes.most_common(), rest, ("In all", total)]:
        print(f"| {part} | {size / 1e6:.2f} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
