"""What connect() takes."""

import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from ._native import Error

STATE_MODALITY = "x-awpedge.joints_packed"
FULL_STATE_MODALITY = "x-awpedge.joints_full"
SETPOINT_MODALITY = "x-awpedge.servo_packed"
MODALITIES = (
    *("image/jpeg", "image/raw", "audio/pcm", "text/event+json", "proprio/json", "servo/json"),
    *("pointcloud/xyz32", "tensor/raw", "x-awpedge.array", STATE_MODALITY, FULL_STATE_MODALITY, SETPOINT_MODALITY),
)

Binding = Literal["shm", "ws", "inline"]


class Keywords(TypedDict, total=False):
    """docs/python.md explains each."""

    token: str | None
    state_dir: str | os.PathLike[str] | None
    tls: ssl.SSLContext | None
    name: str | None
    embodiments: Sequence[str] | None
    observer: bool
    subscribe: Sequence[str]
    binding: Binding | None
    patience_s: float
    admin: Sequence[str]
    task: str | None
    seed: int | None


@dataclass(frozen=True)
class Options:
    url: str | None = None
    token: str | None = field(default=None, repr=False)
    state_dir: str | os.PathLike[str] | None = None
    tls: ssl.SSLContext | None = None
    name: str | None = None
    embodiments: Sequence[str] | None = None
    observer: bool = False
    subscribe: Sequence[str] = ()
    binding: Binding | None = None
    patience_s: float = 10.0
    admin: Sequence[str] = ()
    task: str | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.binding not in (None, "shm", "ws", "inline"):
            raise ValueError(f"this client has no binding {self.binding!r}; it has shm, ws and inline")
        if any(isinstance(names, str) for names in (self.embodiments, self.subscribe, self.admin)):
            raise TypeError("embodiments, subscribe and admin are lists of names")
        if self.observer and self.embodiments:
            raise ValueError("an observer binds no embodiment")

    def session_open(self, manifest: dict[str, Any]) -> dict[str, Any]:
        mode = manifest["time_models"][0]
        request: dict[str, Any] = {"mode": mode, "subscribe": list(self.subscribe)}
        admin = set(self.admin)
        if not self.observer:
            names = self.embodiments or [manifest["embodiments"][0]["id"]]
            bound = [find(manifest["embodiments"], "embodiment", name)["id"] for name in names]
            request |= {"embodiment": bound[0]} if len(bound) == 1 else {"embodiments": bound}
            if mode == "lockstep" and manifest.get("tick_authority") == "any_session":
                admin.add("tick")
        if admin:
            request["admin"] = sorted(admin)
        if self.task:
            request["task"] = {"content": [{"type": "text", "text": self.task}]}
        if self.seed is not None:
            request["seed"] = self.seed
        return request


def find(entries: list[dict[str, Any]], kind: str, name: str, key: str = "id") -> dict[str, Any]:
    for entry in entries:
        if entry[key] == name:
            return entry
    raise Error(f"the world has no {kind} {name!r}; it has {', '.join(entry[key] for entry in entries)}")
