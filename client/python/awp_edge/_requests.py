"""Subscriptions, ticks and other requests, as the control thread makes them."""

import asyncio
import contextlib
import operator
from typing import Any, Literal

from ._channel import COLOURS, Channel, is_sensor, new_channel
from ._core import Core
from ._jpeg import DecodedCamera
from ._link import LinkLost
from ._loop import detach
from ._native import Error, Image, Sample
from ._options import find
from ._params import plain

Outcome = Literal["success", "failure", "discard"]


async def subscribe(core: Core, name: str, rate_hz: float | None) -> Channel[Any]:
    declared = find(core.manifest["observation_channels"], "channel", name)
    await core.until(lambda: not (core.attaching or core.subscribing or core.ended))
    known = name in core.channels
    if known and rate_hz is None:
        return core.channels[name]
    wanted = plain({"channel": name} | ({} if rate_hz is None else {"rate_hz": rate_hz}))
    channel = core.channels.setdefault(name, new_channel(core.pulse, declared))
    try:
        await _request_channel(core, wanted)
        channel.binding = core.binding_of(name)
        if core.options.binding not in (None, channel.binding):
            raise Error(f"the world does not carry channel {name} on {core.options.binding}")
        if core.stream and channel.binding != "inline":
            await core.stream.await_channel(channel)
    except (Error, asyncio.CancelledError):
        if not known:
            del core.channels[name]
            if core.stream:
                core.stream.forget(name)
            detach(core.call_again("obs.unsubscribe", {"channels": [name]}, "obs.unsubscribe"))
        raise
    return channel


async def _request_channel(core: Core, wanted: dict[str, Any]) -> None:
    name = wanted["channel"]
    core.subscribing += 1
    try:
        await core.call_again("obs.subscribe", {"channels": [wanted]}, f"the subscription to {name}")
    finally:
        core.subscribing -= 1
        core.announce()
    if name not in core.protocol.channels:
        raise Error(f"the world did not grant channel {name} to a session that binds {core.protocol.embodiments}")


async def subscribe_camera(core: Core, name: str | None, rate_hz: float | None) -> Channel[Image]:
    channels = core.manifest["observation_channels"]
    raw = [
        declared
        for declared in channels
        if declared["modality"] == "image/raw" and (declared.get("schema") or {}).get("encoding") in COLOURS
    ]
    cameras = raw + [declared for declared in channels if declared["modality"] == "image/jpeg"]
    if not cameras:
        raise Error("the world has no camera with raw or JPEG images; channel() reads any other channel")
    camera = find(cameras, "camera", name or cameras[0]["id"])
    if camera in raw:
        return await subscribe(core, camera["id"], rate_hz)
    return DecodedCamera(await subscribe(core, camera["id"], rate_hz))


async def subscribe_sensor(core: Core, name: str, rate_hz: float | None) -> Channel[Sample]:
    find(list(filter(is_sensor, core.manifest["observation_channels"])), "sensor", name)
    return await subscribe(core, name, rate_hz)


async def tick(core: Core, count: int) -> int:
    """Asks only for the ticks that a lost connection left undone, and waits for their frames (AWP-TIM-003)."""
    protocol = core.protocol
    await core.live_link()
    if protocol.tick is None:
        raise Error("only a lockstep world has ticks; this one runs in real time")
    if not 1 <= count < 1 << 32:
        raise ValueError("the count of ticks must be at least 1, and less than 2^32")
    for submit in list(core.before_tick):
        core.before_tick.pop(submit, None)
        await submit()
    target = protocol.tick + operator.index(count)
    per_tick = [channel for channel in core.channels.values() if channel.declared.get("rate_hz") is None]
    for channel in per_tick:
        channel._tick = None  # which may be from before a reset
    while True:
        link = await core.live_link()
        if protocol.tick >= target:
            break
        with contextlib.suppress(LinkLost):
            await link.call(protocol.advance(target - protocol.tick), "the tick")
            break
    await core.until(lambda: all((channel._tick or 0) >= target for channel in per_tick))
    return target


async def call(core: Core, method: str, params: dict[str, Any]) -> dict[str, Any]:
    link = await core.live_link()
    result = await link.call(core.protocol.request(method, params), method)
    if method in ("world.reset", "world.restore") and core.pulse.lockstep:
        core.pulse.basis_ns = -1
    return result


async def mark_episode(core: Core, **mark: str) -> bool:
    return bool((await call(core, "x-awpedge.episode", mark))["recorded"])


async def e_stop_through_gateway(core: Core, obstacle: OSError) -> None:
    try:
        await core.call_again("x-awpedge.estop", {"reason": "asked by the policy"}, "the e-stop")
    except Error as error:
        raise Error(f"the e-stop is NOT confirmed: {error} (and not directly: {obstacle})") from None
