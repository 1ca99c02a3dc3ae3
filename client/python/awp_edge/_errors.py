"""Errors, each of which says why nothing moves and what to do about it."""

import json
from typing import Any

from awp import AwpError, ErrorCode

from ._native import Error

RELEASE_ADVICE = "an operator releases it with `awp-edge estop --release`"
E_STOPPED = f"the e-stop is engaged; {RELEASE_ADVICE}"
INHERITED = "the session belongs to the parent process; a forked child must connect for itself"

_STAY_INSIDE = "ask for a motion inside the limits, which `awp-edge check` lists"
_FRESH_FRAME = "read a fresh frame just before acting"

# By an error's code or a status's reason: a cause, where the world's detail may lack one, and what to do.
_WORDS: dict[int | str, tuple[str, str]] = {
    ErrorCode.PARAMS_INVALID: ("", "correct the action's parameters"),
    ErrorCode.BUSY: ("", "try again in a moment"),
    ErrorCode.QUEUE_FULL: ("", "send fewer actions, or let each replace the last"),
    ErrorCode.ESTOP_ACTIVE: ("", RELEASE_ADVICE),
    ErrorCode.STALE_INTENT: ("", _FRESH_FRAME),
    ErrorCode.ENVELOPE_EXCEEDED: ("", _STAY_INSIDE),
    "params_invalid": ("", "correct the action's parameters"),
    "envelope": ("", f"see that nothing is in the way, and {_STAY_INSIDE}"),
    "approval_denied": ("an operator denied it", "ask the operator why"),
    "approval_timeout": ("no operator decided in time", "have one watch the console, and submit it again"),
    "deadline_exceeded": ("its deadline passed", "give it more time, or a shorter way"),
    "stale_intent": ("the observation that it relied on grew too old", _FRESH_FRAME),
    "e_stop": ("the e-stop is engaged", RELEASE_ADVICE),
    "watchdog": ("setpoints stopped coming", "call servo() to move again, and warm a model up before it"),
    "connection_lost": ("the policy fell silent", "read frames, wait() or call keep_alive() while an action runs"),
    "safe_state": ("the robot was stopped before it began", "submit it again"),
    "abort_failed": ("", "look at the robot before you go on"),
    "world_error": ("", "remove the cause, and start a new action"),
}
# Those whose detail ends in a person's or a driver's own words. Any other may end in a remedy, after a semicolon.
_QUOTING = (ErrorCode.ESTOP_ACTIVE, "e_stop", "approval_denied")


def printable(text: str) -> str:
    """Spells out what a terminal would obey or hide: another agent may have worded an e-stop's reason."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _explain(key: int | str, name: str, detail: str | None) -> str:
    """The cause first, then what to do, and the protocol's word for it last."""
    detail = printable(str(detail or ""))
    if "; " in detail and key not in _QUOTING:
        return f"{detail} ({name})"
    cause, remedy = ("" if words in detail else words for words in _WORDS.get(key, ("", "")))
    cause = ": ".join(filter(None, (cause, detail))) or name.replace("_", " ")
    return "; ".join(filter(None, (cause, remedy))) + f" ({name})"


class Closed(Error):
    """The session has ended, or could not begin. Nothing of it survives in the world."""


class Stopped(Error):
    """The policy itself stopped the action."""


class Overflow(Error):
    """A reliable channel was read too slowly and lost frames here. Later frames follow."""


def _blank(kind: type[Error], args: tuple[object, ...]) -> Error:
    return kind.__new__(kind, *args)


class _Composed(Error):
    """Makes its own message, so a copy cannot be made by calling the class with that."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self), self.args), vars(self)


class Refused(_Composed):
    """The world refused a request."""

    def __init__(self, what: str, cause: AwpError) -> None:
        self.code: int = cause.code
        self.retryable: bool = cause.retryable
        self.data: dict[str, Any] = cause.data
        super().__init__(f"{what} was refused: {_explain(cause.code, cause.message, cause.detail)}")


class ActionFailed(_Composed):
    """An action ended without completing."""

    def __init__(self, action_type: str, status: dict[str, Any]) -> None:
        self.status = status
        self.reason: str = status.get("reason", "")
        explained = _explain(self.reason, self.reason or "no reason was given", status.get("detail"))
        super().__init__(f"{action_type} ended {status['state']}: {explained}")
