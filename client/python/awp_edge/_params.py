"""All that a policy supplies passes here, so that no request can fail on its way out."""

import json
from collections.abc import Mapping
from typing import Any

import awp

_MAX_PARAMS_BYTES = 255 << 10  # at a message of more than 256 KiB, awp-edge hangs up


def plain(params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Copies params as JSON would carry them, arrays included."""

    def to_list(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
        return value.tolist()

    try:
        text = json.dumps(
            dict(params or {}), default=to_list, allow_nan=False, ensure_ascii=False, separators=(",", ":")
        ).encode()
        copy: dict[str, Any] = json.loads(text)
        awp.jsonrpc.check_integer_range(copy)
    except (ValueError, awp.AwpError) as error:
        raise ValueError(f"the params hold broken text, or a number too large or not finite: {error}") from None
    if len(text) > _MAX_PARAMS_BYTES:
        raise ValueError(f"the params have {len(text)} bytes as JSON; the limit is {_MAX_PARAMS_BYTES}")
    return copy
