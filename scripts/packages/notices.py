"""Prints the licences and notices of all that is linked into Sedum, from each one's own files.

It fails if any of them has no licence to be found. It runs on Python 3.9, which a Mac has.
"""

from __future__ import annotations

import argparse
import html
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LICENCE_NAME = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# A crate may have dependencies for just one system. One list serves every package.
RUST_TARGETS = [
    "aarch64-apple-darwin",
    "aarch64-apple-ios",
    "aarch64-linux-android",
    "aarch64-unknown-linux-gnu",
    "wasm32-unknown-emscripten",
    "x86_64-pc-windows-gnullvm",
    "x86_64-unknown-linux-gnu",
]
# Folders of a crate that are never compiled here.
UNUSED_FOLDERS = {"benches", "examples", "sqlcipher", "tests"}
INTRODUCTION = """\
Sedum is under the MIT licence, which is in the file LICENSE. It is built with the software below,
unchanged, each under its own terms. A smaller build may leave some of it out. Where an address is
given, the source code is there. The licences follow the list, and each text is given once.
"""


@dataclass
class Component:
    name: str
    texts: list[str]
    terms: str = ""
    source: str = ""


def output_of(*command: str | Path, folder: Path = ROOT) -> str:
    return subprocess.check_output(command, cwd=folder, encoding="utf-8")


def read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def licences_among(files: Iterable[Path]) -> list[str]:
    return [read(f) for f in sorted(files) if f.is_file() and LICENCE_NAME.match(f.name)]


def opening_comment(header: Path) -> str:
    comment = re.search(r"/\*.*?\*/|(//[^\n]*\n)+", read(header), re.DOTALL)
    if not comment:
        sys.exit(f"{header} no longer opens with its notice")
    return comment[0]


def crates() -> Iterator[Component]:
    folder = ROOT / "foreign"
    metadata = output_of("cargo", "metadata", "--locked", "--format-version=1", folder=folder)
    # The metadata also lists macros, build tools and unused features, none of which is linked.
    options = ["--locked", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never"]
    options += [f"--target={target}" for target in RUST_TARGETS]
    tree = output_of("cargo", "tree", *options, folder=folder)
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    for crate in json.loads(metadata)["packages"]:
        name, version = crate["name"], crate["version"]
        if (name, version) not in linked or not crate["source"]:
            continue
        home = Path(crate["manifest_path"]).parent
        files = [f for f in home.rglob("*") if UNUSED_FOLDERS.isdisjoint(f.relative_to(home).parts)]
        source = f"https://crates.io/crates/{name}/{version}"
        texts = licences_among(files)
        if not texts and crate["license"] == "MIT":
            # It names its licence and its authors, but has no copy of the text.
            terms = read(ROOT / "LICENSE").partition("Permission")[1:]
            texts = [f"Copyright (c) {', '.join(crate['authors'])}\n\n{''.join(terms)}"]
        yield Component(f"{name} {version}", texts, crate["license"], source)
        if name == "libsqlite3-sys":
            yield Component(
                "SQLite", [opening_comment(home / "sqlite3/sqlite3.h")], "public domain"
            )


def rust_library() -> Component:
    documents = Path(output_of("rustc", "--print", "sysroot").strip()) / "share/doc"
    texts = []
    for page in documents.glob("rust*/COPYRIGHT-library.html"):
        text = html.unescape(re.sub(r"<[^>]*>", "", read(page)))
        texts.append(re.sub(r"\n\s*\n", "\n\n", re.sub(r"(?m)^[ \t]+", "", text)))
        # The page only names the licences of the library's own code.
        names = ["Apache-2.0", "BSD-2-Clause", "LLVM-exception", "MIT", "Unicode-3.0"]
        texts += [read(page.parent / "licenses" / f"{name}.txt") for name in names]
    return Component("The Rust standard library", texts, "MIT OR Apache-2.0, and others")


def header_library(name: str, headers: Path) -> Component:
    """cmake/dependencies.cmake left it in a conda prefix, or else with its own licence file."""
    for record in headers.parent.glob("conda-meta/*.json"):
        package = json.loads(read(record))
        # A prefix leaves a package's licences in micromamba's cache.
        files = sorted(Path(package["extracted_package_dir"], "info/licenses").glob("*"))
        if not files:
            sys.exit(
                f"micromamba's cache has lost {name}; delete {headers.parent} to fetch it again"
            )
        title = f"{package['name']} {package['version']}"
        return Component(title, [read(file) for file in files], package["license"])
    return Component(name, licences_among([*headers.glob("*"), *headers.parent.glob("*")]))


def npm_package(home: Path) -> Component:
    package = json.loads(read(home / "package.json"))
    title = f"{package['name']} {package['version']}"
    return Component(title, licences_among(home.iterdir()), package["license"])


def npm_bundle(home: Path) -> Iterator[Component]:
    """The package, and those that its source maps show to be bundled into its browser build."""
    yield npm_package(home)
    ranges = json.loads(read(home / "package.json"))["dependencies"]
    maps = "".join(read(file) for file in home.glob("dist/browser/*.map"))
    bundled = sorted(set(re.findall(r'"[./]*node_modules/([^/"]+)/', maps)))
    # The least version of each range, so that a later release does not change the output.
    releases = [f"{name}@{ranges[name].lstrip('^~')}" for name in bundled]
    with tempfile.TemporaryDirectory() as scratch:
        command = ["npm", "pack", "--prefer-offline", "--loglevel=error", *releases]
        for archive in output_of(*command, folder=Path(scratch)).split():
            folder = Path(scratch, archive).with_suffix("")
            folder.mkdir()
            with tarfile.open(Path(scratch, archive)) as members:
                for member in members:
                    if member.name.count("/") == 1 and (file := members.extractfile(member)):
                        (folder / Path(member.name).name).write_bytes(file.read())
            yield npm_package(folder)


def other_dependencies(listing: Path) -> Iterator[Component]:
    for line in read(listing).splitlines():
        kind, name, path = line.split("\t")
        if kind == "headers":
            yield header_library(name, Path(path))
        elif kind == "npm":
            yield npm_package(Path(path))
        elif kind == "bundle":
            yield from npm_bundle(Path(path))
        else:
            yield Component(f"The headers of {name}", [opening_comment(Path(path))])


def render(components: list[Component]) -> str:
    lines = [INTRODUCTION]
    users: dict[str, list[str]] = defaultdict(list)
    for component in sorted(components, key=lambda each: each.name.lower()):
        if not component.texts:
            sys.exit(f"no licence was found for {component.name}")
        facts = filter(None, [component.name, component.terms, component.source])
        lines.append("  " + " | ".join(facts))
        for text in dict.fromkeys(text.strip("\n").rstrip() for text in component.texts):
            users[text].append(component.name)
    for text, names in users.items():
        lines += ["", "=" * 100, *names, "-" * 100, text]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path, help="what dependencies/CMakeLists.txt wrote")
    parser.add_argument(
        "--add",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="a part of the toolchain that is linked in, and its licence",
    )
    options = parser.parse_args()
    components = [*crates(), rust_library(), *other_dependencies(options.listing)]
    components += [Component(name, [read(Path(file))]) for name, file in options.add]
    sys.stdout.buffer.write(render(components).encode())


if __name__ == "__main__":
    main()
