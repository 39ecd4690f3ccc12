"""What the engine says about things. docs/reference/api.md has every key; `raw` has the values."""

from dataclasses import dataclass, field

from ._record import Record


@dataclass(frozen=True, kw_only=True)
class MemoryUse(Record):
    private_bytes: int
    mapped_bytes: int
    peak_bytes: int
    state_bytes: int
    ceiling_bytes: int
    device_bytes: int


@dataclass(frozen=True, kw_only=True)
class Device(Record):
    processor: str
    kernels: str
    available_kernels: list[str]
    threads: int
    memory: MemoryUse


@dataclass(frozen=True, kw_only=True)
class CatalogueEntry(Record):
    name: str
    repository: str
    task: str
    parameters: int
    file_bytes: int
    memory_bytes: int
    licence: str
    gated: bool
    run_on_real_weights: bool
    fits: bool


@dataclass(frozen=True, kw_only=True)
class ModelInfo(Record):
    task: str
    family: str
    takes_images: bool
    takes_sound: bool
    parameters: int
    vocabulary_size: int
    context_length: int
    quant: str
    file_bytes: int
    threads: int
    dimensions: int | None


@dataclass(frozen=True, kw_only=True)
class StoredModel(Record):
    name: str
    quant: str
    path: str
    bytes: int
    complete: bool


@dataclass(frozen=True, kw_only=True)
class CalibrationState(Record):
    """How far a model's calibration has come. Until it is `ready`, replies have no confidence.

    `model` is the model's identity, `progress` is from 0 to 1, and `problem` is what holds it up.
    """

    model: str
    ready: bool
    progress: float
    problem: str | None


@dataclass(frozen=True, kw_only=True)
class RouterInfo(Record):
    """`obstacle` is what now keeps requests on the device.

    It is "no_cloud", "offline", "budget" or "cloud_down".
    """

    host: str
    model: str
    speech_model: str
    redacts: bool
    used_tokens: int
    budget_tokens: int
    obstacle: str | None
    calibrations: list[CalibrationState] = field(default_factory=list)
