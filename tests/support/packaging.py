"""What app stores and phones ask of a shared library."""

import re
import subprocess
import tempfile
from pathlib import Path

HEADER = Path(__file__).parents[2] / "include/sedum/sedum.h"


def exported_names(library, prefix=""):
    command = [f"{prefix}nm", "-Dj", "--defined-only", library]
    return set(subprocess.check_output(command, text=True).split())


def declared_names():
    return set(re.findall(r"^SEDUM_API .*?(\w+)\(", HEADER.read_text(), re.M))


def check_packaging(library, prefix=""):
    """`prefix` goes before the names of the binary tools."""
    assert exported_names(library, prefix) == declared_names()

    segments = subprocess.check_output([f"{prefix}readelf", "-lW", library], text=True)
    alignments = re.findall(r"^ *LOAD .* (\w+)$", segments, re.M)
    assert min(int(alignment, 16) for alignment in alignments) >= 16384

    with tempfile.NamedTemporaryFile() as stripped:
        subprocess.run([f"{prefix}strip", "-o", stripped.name, library], check=True)
        options = (Path(library).parent / "CMakeCache.txt").read_text()
        limit = 6_000_000 if "SEDUM_CHAT_ONLY:BOOL=ON" in options else 15_000_000
        assert Path(stripped.name).stat().st_size < limit
