"""Turns an audit log with payloads into an MCAP file for Foxglove or Rerun. It needs the extra `awp-edge[mcap]`."""

import argparse
import base64
import json
import os
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _ros_messages
from ._native import Error
from ._options import FULL_STATE_MODALITY, STATE_MODALITY

if TYPE_CHECKING:
    from mcap.writer import Writer

__all__ = ["Summary", "to_mcap"]


@dataclass
class Summary:
    messages: Counter[str] = field(default_factory=Counter)
    """How many were written, by topic."""
    skipped: int = 0
    """Frames whose payload the log lacks, or that are not what their channel declares."""


def _records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Follows a log through its later parts, and gives each record with its place."""
    session, part = None, 1
    while True:
        record: dict[str, Any] = {}
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    record = dict(json.loads(line))
                except (ValueError, TypeError):
                    if not line.endswith(b"\n") and record:  # cut off, as by kill -9
                        return
                    raise Error(f"{path}:{number} is not a record of an audit log") from None
                if session is None:
                    session, part = record.get("session_id", ""), record.get("part", 1)
                yield f"{path}:{number}", record
        if record.get("kind") != "continued":
            return
        part += 1
        path = path.parent / Path(f"{session}.part{part:06d}.jsonl").name


class _Exporter:
    def __init__(self, writer: "Writer", header: dict[str, Any]) -> None:
        manifest = header["body"]["manifest"]
        self.summary = Summary()
        self._writer = writer
        self._declared = {c["id"]: c for c in manifest["observation_channels"] + manifest.get("command_channels", [])}
        self._topics: dict[str, int] = {}
        self._last_state_ns: dict[str, int] = {}
        anchor = header["body"].get("clock_anchor")
        self._anchor_ns = round(datetime.fromisoformat(anchor).timestamp() * 1e6) * 1000 if anchor else 0
        writer.add_metadata("awp", {"session_id": header["session_id"], "manifest": json.dumps(manifest)})

    def add(self, record: dict[str, Any]) -> None:
        kind, body, time_ns = record["kind"], record["body"], self._anchor_ns + record["ts_mono_ns"]
        if kind == "frame":
            try:
                self._add_frame(body, time_ns)
            except (KeyError, ValueError, struct.error):
                self.summary.skipped += 1
        elif kind in ("message", "note", "gap"):
            topic = f"/control/{record['direction'] if kind == 'message' else kind}"
            self._write(topic, None, json.dumps(body).encode(), time_ns, time_ns)

    def _add_frame(self, body: dict[str, Any], logged_ns: int) -> None:
        channel, captured_ns = self._declared[body["channel"]], self._anchor_ns + body["ts_mono_ns"]
        payload = base64.b64decode(body["payload_b64"])
        topic = f"/{channel['id']}"
        is_state = channel["modality"] in (STATE_MODALITY, FULL_STATE_MODALITY)
        if is_state:  # one topic, whichever the policy read
            topic = _ros_messages.joints_topic(channel["id"])
        converted = _ros_messages.convert(channel, captured_ns, payload)
        for suffix, ros_type, message in converted:
            if not is_state or self._last_state_ns.get(topic + suffix) != captured_ns:
                self._write(topic + suffix, ros_type, message, logged_ns, captured_ns)
                self._last_state_ns[topic + suffix] = captured_ns
        if not converted:
            if channel["modality"].endswith("json"):
                json.loads(payload)
            else:
                payload = json.dumps({"payload_b64": body["payload_b64"]}).encode()
            self._write(topic, None, payload, logged_ns, captured_ns)

    def _write(self, topic: str, ros_type: str | None, data: bytes, logged_ns: int, captured_ns: int) -> None:
        writer = self._writer
        if topic not in self._topics:
            if ros_type:
                definition = _ros_messages.definition(ros_type).encode()
                schema = writer.register_schema(ros_type.replace("/", "/msg/"), "ros2msg", definition)
            else:
                schema = writer.register_schema("awp.Json", "jsonschema", b'{"type": "object"}')
            self._topics[topic] = writer.register_channel(topic, "cdr" if ros_type else "json", schema)
        writer.add_message(self._topics[topic], log_time=logged_ns, data=data, publish_time=captured_ns)
        self.summary.messages[topic] += 1


def to_mcap(bundle: str | os.PathLike[str], destination: str | os.PathLike[str]) -> Summary:
    """Writes a new file, and never replaces one. A failure leaves none."""
    try:
        from mcap.writer import Writer
    except ImportError:
        raise Error("exporting needs the mcap package: pip install mcap") from None
    records = _records(Path(bundle))
    place, header = next(records, ("", {}))
    if header.get("kind") != "header" or header.get("format") != 1:
        raise Error(f"{bundle} is not an audit log of format 1")
    if header.get("class") != "replay_bundle" and header.get("frames") != "whole":
        raise Error(f"{bundle} holds only hashes of its frames: record with payloads = true under [audit]")
    with open(destination, "xb") as output:
        try:
            writer = Writer(output)
            writer.start(library="awp-edge")
            exporter = _Exporter(writer, header)
            for place, record in records:  # noqa: B007 (an error names the place)
                exporter.add(record)
            writer.finish()  # type: ignore[no-untyped-call]
        except BaseException as error:
            os.unlink(destination)
            if isinstance(error, KeyError | TypeError | ValueError):
                raise Error(f"{place} is damaged: {error!r}") from None
            raise
    return exporter.summary


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m awp_edge.export", description=__doc__)
    parser.add_argument("bundle", help="a session's log; its later parts are found beside it")
    parser.add_argument("destination", help="the MCAP file to create")
    arguments = parser.parse_args()
    try:
        summary = to_mcap(arguments.bundle, arguments.destination)
    except (Error, OSError) as error:
        sys.exit(str(error))
    for topic, count in sorted(summary.messages.items()):
        print(f"{count:9} {topic}")
    if summary.skipped:
        print(f"{summary.skipped:9} frames skipped, whose payload is missing or malformed")


if __name__ == "__main__":
    _main()
