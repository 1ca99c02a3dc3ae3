"""Errors, each of which says why nothing moves and what to do about it."""

from typing import Any

from awp import AwpError, ErrorCode

from ._native import Error

RELEASE_ADVICE = "an operator releases it with `awp-edge estop --release`"
E_STOPPED = f"the e-stop is engaged; {RELEASE_ADVICE}"
INHERITED = "the session belongs to the parent process; a forked child must connect for itself"

_REASON_ADVICE = {
    "e_stop": E_STOPPED,
    "watchdog": "setpoints stopped coming; call servo() to move again, and warm a model up before it",
    "connection_lost": (
        "the world heard nothing of the policy for its watchdog time; "
        "read frames, wait() or call keep_alive() while an action runs"
    ),
    "safe_state": "the world's watchdog tripped before it began",
    "stale_intent": "the observation that it relied on grew too old while it waited",
}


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
        text = f"{what} was refused: {cause}"
        if cause.code == ErrorCode.STALE_INTENT:
            text += "; read a fresh frame just before acting"
        elif cause.code == ErrorCode.ESTOP_ACTIVE and "--release" not in text:
            text += f"; {RELEASE_ADVICE}"
        super().__init__(text)


class ActionFailed(_Composed):
    """An action ended without completing."""

    def __init__(self, action_type: str, status: dict[str, Any]) -> None:
        self.status = status
        self.reason: str = status.get("reason", "")
        ending = f"{action_type} ended {status['state']}" + (f" ({self.reason})" if self.reason else "")
        parts = (ending, status.get("detail"), _REASON_ADVICE.get(self.reason))
        super().__init__(": ".join(str(part) for part in parts if part))
