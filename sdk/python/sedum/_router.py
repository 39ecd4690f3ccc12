"""Handing requests to a cloud."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _abi
from ._descriptions import RouterInfo
from ._handle import Handle
from ._job import Callbacks, Job, awaitable, blocking, call
from ._json import StrPath, path_argument, unsigned
from ._progress import OnProgress, reporting_to
from ._record import Record, load

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._model import Model


@dataclass(frozen=True, kw_only=True)
class HandOff(Record):
    """A request that is about to leave the device: where to, why, and what would be sent."""

    url: str
    code: str
    reason: str
    body: dict[str, Any]


Consent = Callable[[HandOff], bool | Awaitable[bool]]


class Router(Handle):
    """An OpenAI-compatible cloud, for what the device would answer badly."""

    _argument = "router"

    def __init__(
        self,
        url: str,
        model: str = "",
        *,
        api_key: str | None = None,
        consent: Consent | None = None,
        speech_model: str | None = None,
        redact: bool = True,
        budget_tokens: int | None = None,
        timeout: float | None = None,
        deadline: float | None = None,
        folder: StrPath | None = None,
    ) -> None:
        """`consent` is asked before each hand-off, by whoever reads the reply.

        No sound leaves without a `speech_model`. `timeout` is the seconds of silence to bear, and
        `deadline` those for an answer to start. Calibrations are kept in `folder`. A
        `budget_tokens` of None is no limit, and one of zero lets nothing be sent.
        """
        self._callbacks: Callbacks = {}
        if consent is not None:
            self._callbacks = {
                _abi.SEDUM_EVENT_CONSENT: lambda asked: consent(load(HandOff, asked.json()))
            }
        made = call(
            "router.create",
            url=url,
            model=model,
            api_key=api_key,
            speech_model=speech_model,
            asks_consent=consent is not None,
            redact=bool(redact),
            folder=path_argument(folder),
            budget_tokens=unsigned(budget_tokens, "budget_tokens"),
            timeout_seconds=timeout,
            deadline_seconds=deadline,
        )
        self._adopt(made.handle)

    @classmethod
    def without_cloud(cls, folder: StrPath | None = None) -> "Self":
        """A router that only gives replies a confidence. Calibrations are kept in `folder`."""
        router = cls.__new__(cls)
        router._callbacks = {}
        router._adopt(call("router.create", no_cloud=True, folder=path_argument(folder)).handle)
        return router

    def _prepare(
        self,
        model: "Model",
        *,
        calibration: StrPath | None = None,
        background: bool = True,
        progress: OnProgress | None = None,
    ) -> Job[None]:
        """Readies it to judge a model's replies.

        If the model has no calibration, this waits some seconds for a provisional probe. The real
        calibration is then fitted in the background, unless `background` is false. Until it is
        ready, a reply's confidence is None.
        """
        arguments = {
            "router": self._handle,
            "model": model._handle,
            "calibration": path_argument(calibration),
            "background": bool(background),
        }
        return Job(
            "router.prepare", arguments, read=lambda _: None, callbacks=reporting_to(progress)
        )

    prepare = blocking(_prepare)
    aprepare = awaitable(_prepare)

    def _report(self, id: str, right: bool) -> Job[None]:
        """Says whether the device's answer was right, by the `id` of a recent reply's route."""
        arguments = {"router": self._handle, "id": id, "right": bool(right)}
        return Job("router.report", arguments, read=lambda _: None)

    report = blocking(_report)
    areport = awaitable(_report)

    def _refit(self, model: "Model", *, progress: OnProgress | None = None) -> Job[int]:
        """Corrects the model's calibration by its reports, and gives their number."""
        return Job(
            "router.refit",
            {"router": self._handle, "model": model._handle},
            read=lambda done: int(done.json()["reports"]),
            callbacks=reporting_to(progress),
        )

    refit = blocking(_refit)
    arefit = awaitable(_refit)

    def set_online(self, online: bool) -> None:
        """Passes on the system's word on the network. A router starts out online."""
        self._call("set_online", online=bool(online))

    def describe(self) -> RouterInfo:
        return load(RouterInfo, self._call("describe").json())
