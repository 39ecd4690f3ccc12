"""Checks the inner loops of the Arm GEMM kernels against llvm-mca's models of real cores.

A loop's share of the peak is the cycles that its multiplies would take alone, divided by those of
the whole loop. Exits with 1 if a loop spills to the stack, or has under 80% on a big core.
"""

import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from workspace import ROOT, run

TARGET_SHARE = 0.8
FLAGS = ["-std=c++20", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-exceptions"]
COMPILERS = {
    "clang 22": [
        *("clang++-22", "--target=aarch64-linux-android28", "-ffreestanding", "-nostdlibinc"),
        f"-I{ROOT}/cmake/freestanding",
    ],
    "GCC": ["aarch64-linux-gnu-g++", "-fno-schedule-insns"],
}
# The mangled label of multiply_tile<6, kInt8Format>, which all integer formats share.
TILE = re.compile(r"^_Z\w+multiply_tileILm6E\w+IntegerFormatELm4ELm8E\w+Cursor[\w.]+:", re.M)


@dataclass(frozen=True)
class KernelSet:
    name: str
    architecture: str
    multiply: str
    big_cores: tuple[str, ...]
    little_cores: tuple[str, ...]


SETS = [
    KernelSet(
        "dotprod", "armv8.2-a+dotprod", "sdot", ("neoverse-n1", "neoverse-v1"), ("cortex-a55",)
    ),
    KernelSet(
        "i8mm",
        "armv8.2-a+dotprod+i8mm",
        "smmla",
        ("cortex-a710", "cortex-x2", "cortex-x4"),
        ("cortex-a510",),
    ),
]


def inner_loop(assembly: str, multiply: str) -> list[str]:
    """The shortest stretch from a label to a branch back to it that holds every multiply."""
    function = TILE.split(assembly)[1].split(".size")[0]
    lines = [line.split("//")[0].strip() for line in function.splitlines()]
    multiplies = [index for index, line in enumerate(lines) if line.startswith(multiply)]
    labels = {line[:-1]: index for index, line in enumerate(lines) if line.endswith(":")}
    loops = [
        lines[start : end + 1]
        for end, line in enumerate(lines)
        if line and (start := labels.get(line.split()[-1], end)) < multiplies[0]
        if end > multiplies[-1]
    ]
    return [line for line in min(loops, key=len) if line and not line.startswith((".", "#"))]


def cycles(instructions: list[str], core: str) -> float:
    rounds = 200
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={rounds}"]
    report = run(command, given="\n".join(instructions))
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / rounds


def measure(kernels: KernelSet, compiler: str) -> Iterator[tuple[str, bool]]:
    """Yields rows of the table, and whether each meets its target."""
    source = ROOT / "src" / "kernels" / "arm" / f"{kernels.name}.cc"
    options = [*FLAGS, f"-march={kernels.architecture}", f"-I{ROOT}/src", "-S", "-o", "-"]
    loop = inner_loop(run([*COMPILERS[compiler], *options, source]), kernels.multiply)
    multiplies = sum(line.startswith(kernels.multiply) for line in loop)
    spills = sum(bool(re.search(r"\[(sp|x29)\b", line)) for line in loop)
    lanes = "v30.16b, v31.4b[0]" if kernels.multiply == "sdot" else "v30.16b, v31.16b"
    independent = [f"{kernels.multiply} v{index}.4s, {lanes}" for index in range(24)]
    for core in (*kernels.big_cores, *kernels.little_cores):
        share = cycles(independent, core) / len(independent) * multiplies / cycles(loop, core)
        cells = [
            kernels.name,
            compiler,
            core,
            f"{multiplies} of {len(loop)}",
            spills,
            f"{share:.0%}",
        ]
        met = spills == 0 and (share >= TARGET_SHARE or core in kernels.little_cores)
        yield f"| {' | '.join(map(str, cells))} |", met


def main() -> int:
    jobs = [(kernels, compiler) for kernels in SETS for compiler in COMPILERS]
    with ThreadPoolExecutor(2) as pool:
        rows = sum(pool.map(lambda job: list(measure(*job)), jobs), [])
    print("| Set | Compiler | Core | Multiplies | Spills | Share of the peak |")
    print("|---|---|---|---|---|---|", *(row for row, _ in rows), sep="\n")
    return 0 if all(met for _, met in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
