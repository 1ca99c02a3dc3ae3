"""Finding the world, and the sockets in a local instance's state directory."""

import fcntl
import json
import os
import socket
import termios
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ._errors import Closed

OTHER_USER_ADVICE = "a policy of another user needs network.agent_group set to one of its groups"
_LONGEST_SOCKET_PATH = 107
_E_STOP_PATIENCE_S = 1.0


@dataclass
class Address:
    url: str
    token: str | None = field(repr=False)
    agent_dir: Path
    local: bool  # agent_dir is this world's
    control_socket: Path | None  # a way round the local instance's TLS, whose certificate is for other machines

    def frame_socket(self, endpoint_url: str) -> Path:
        """A container sees agent/ at another path than the world names."""
        named, here = Path(unquote(urlsplit(endpoint_url).path)), self.agent_dir / "shm.sock"
        return here if not os.path.exists(named) and os.path.exists(here) else named

    def e_stop_servos(self) -> None:
        """Returns once every servo has read the demand, and otherwise raises OSError."""
        if not self.local:
            raise OSError("the world is not this machine's instance")
        arms = _read_instance(self.agent_dir).get("arms", 0)
        failure = None if arms else OSError("the instance has no servo")
        with ExitStack() as stack:
            sent = []
            for path in (self.agent_dir / f"estop-{arm}.sock" for arm in range(arms)):
                try:
                    sent.append(stack.enter_context(dial(path, socket.SOCK_DGRAM)))
                    sent[-1].send(b"estop")
                except OSError as error:
                    failure = error
            if failure:
                raise failure
            deadline = time.monotonic() + _E_STOP_PATIENCE_S
            # The kernel charges a datagram to its sender until it is read.
            while any(any(fcntl.ioctl(sender, termios.TIOCOUTQ, bytes(4))) for sender in sent):
                if time.monotonic() > deadline:
                    raise TimeoutError("a servo has not read the demand")
                time.sleep(0.001)


def dial(path: Path, kind: socket.SocketKind) -> socket.socket:
    """Connects a non-blocking Unix socket."""
    with ExitStack() as opened, ExitStack() as on_failure:
        target = os.fspath(path)
        if len(os.fsencode(target)) > _LONGEST_SOCKET_PATH:
            directory = os.open(path.parent, os.O_PATH)
            opened.callback(os.close, directory)
            target = f"/proc/self/fd/{directory}/{path.name}"
        connection = on_failure.enter_context(socket.socket(socket.AF_UNIX, kind))
        connection.setblocking(False)
        connection.connect(target)
        on_failure.pop_all()
        return connection


def _read_instance(agent_dir: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((agent_dir / "instance.json").read_bytes()))
    except (ValueError, TypeError) as error:
        raise OSError(f"{agent_dir / 'instance.json'} is damaged: {error}") from None


def _explain(error: OSError, state_dir: Path) -> Closed:
    if isinstance(error, PermissionError):
        return Closed(f"the instance in {state_dir} belongs to another user: {OTHER_USER_ADVICE}")
    if isinstance(error, FileNotFoundError):
        return Closed(
            f"no instance is running in {state_dir}: start one with `awp-edge run`, or set AWP_EDGE_STATE_DIR"
        )
    return Closed(str(error))


def _host(url: str) -> str:
    return urlsplit(url).netloc.replace("localhost:", "127.0.0.1:")


def locate(url: str | None, token: str | None, state_dir: str | os.PathLike[str] | None) -> Address:
    named = state_dir or os.environ.get("AWP_EDGE_STATE_DIR")
    default = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "awp-edge")
    directory = Path(named or default).absolute()
    url, token = url or os.environ.get("AWP_URL"), token or os.environ.get("AWP_TOKEN")
    try:
        local_url = str(_read_instance(directory / "agent").get("url", ""))
    except OSError as error:
        if not url:
            raise _explain(error, directory) from None
        local_url = ""
    control_socket = directory / "agent" / "api.sock"
    round_tls = not url and local_url.startswith("wss:") and control_socket.exists()
    url = url or local_url
    if not url.startswith(("ws://", "wss://")):
        raise ValueError(f"{url!r} is not the URL of a world, such as ws://127.0.0.1:8710")
    local = _host(url) == _host(local_url)
    # The local token goes to no other world, unless the user named the directory beside the URL.
    if not token and local_url and (local or named):
        try:
            token = (directory / "agent" / "token").read_text()
        except FileNotFoundError:
            pass
        except OSError as error:
            raise _explain(error, directory) from None
    token = token.strip() if token else None
    return Address(url, token, directory / "agent", local, control_socket if round_tls else None)
