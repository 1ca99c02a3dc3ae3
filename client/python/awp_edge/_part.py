"""An embodiment with joints: an arm, a gripper, a body or a base."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._channel import Channel
from ._core import Core
from ._native import Error, JointState
from ._options import FULL_STATE_MODALITY, SETPOINT_MODALITY, STATE_MODALITY, find
from ._requests import subscribe


@dataclass(frozen=True)
class Part:
    manifest: dict[str, Any]
    embodiment: dict[str, Any]
    schema: dict[str, Any]
    joints: Channel[JointState]

    @property
    def id(self) -> str:
        return str(self.embodiment["id"])

    def action_type(self, plain: str) -> str:
        """A gripper has its own version of each type."""
        own = f"{plain}.{self.id}"
        return own if own in self.embodiment["action_types"] else plain

    def streaming_type(self, reliable: bool) -> tuple[str, str]:
        """The action type that takes packed setpoints, and its channel."""
        channels = self.manifest.get("command_channels", [])
        wanted = SETPOINT_MODALITY, "reliable" if reliable else "latest-wins"
        packed = [entry["id"] for entry in channels if (entry["modality"], entry["loss_class"]) == wanted]
        for schema in self.manifest["action_schemas"]:
            if schema["type"] in self.embodiment["action_types"] and schema.get("command_channel") in packed:
                return schema["type"], schema["command_channel"]
        raise Error(f"{self.id} takes no setpoints in {self.manifest['time_models'][0]} mode; send chunks")

    def chunk_params(self, times_s: NDArray[Any], rows: NDArray[np.float64]) -> dict[str, Any]:
        declared = find(self.manifest["action_schemas"], "action type", self.action_type("follow_trajectory"), "type")
        if "packed" in declared["params_schema"].get("properties", ()):
            return {"packed": base64.b64encode(np.column_stack((times_s, rows)).astype("<f8").tobytes()).decode()}
        return {"points": [{"t_s": t_s, "positions_rad": row} for t_s, row in zip(times_s, rows, strict=True)]}


async def find_part(core: Core, name: str | None) -> Part:
    """With no name it finds the first that is no gripper."""
    arms = []
    for embodiment in core.manifest["embodiments"]:
        own = [entry for entry in core.manifest["observation_channels"] if entry["id"] in embodiment["channels"]]
        plain, full = (
            next((entry for entry in own if entry["modality"] == modality), None)
            for modality in (STATE_MODALITY, FULL_STATE_MODALITY)
        )
        if not (richest := full or plain):
            continue
        arms.append(embodiment["id"])
        readable = core.options.observer or embodiment["id"] in core.protocol.embodiments
        if readable and (name == embodiment["id"] or (name is None and plain)):
            # Policies and configurations set an arm's rate and binding by the plain channel's name.
            chosen = plain and (plain["id"] in core.channels or richest["id"] not in core.channels)
            joints = await subscribe(core, (plain if plain and chosen else richest)["id"], None)
            return Part(core.manifest, embodiment, richest["schema"], joints)
    wanted = f"no arm {name!r}" if name else "no arm"
    raise core.ended or Error(f"this session binds {wanted}; the world's arms are {arms}, for connect(embodiments=)")
