"""What a caller's token allows, on any transport."""

import hmac
from dataclasses import dataclass, field

from flashctl.errors import FlashError, PermissionDenied, Unauthenticated


@dataclass(frozen=True)
class Tokens:
    full: str | None = field(repr=False)
    predict: str | None = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.full or self.predict)

    def refusal(self, authorization: str, only_predicts: bool) -> FlashError | None:
        """Of a call with that header."""
        if _matches(sent := bearer(authorization), self.full):
            return None
        if not sent:
            return Unauthenticated(
                "the daemon needs a token: set FLASHD_TOKEN, or send 'Authorization: Bearer TOKEN'"
            )
        if not _matches(sent, self.predict):
            return Unauthenticated("the token is wrong")
        return None if only_predicts else PermissionDenied("this token can only predict")


def bearer(authorization: str) -> str:
    scheme, _, sent = authorization.partition(" ")
    return sent if scheme.lower() == "bearer" else ""


def _matches(sent: str, token: str | None) -> bool:
    return token is not None and sent.isascii() and hmac.compare_digest(sent, token)
