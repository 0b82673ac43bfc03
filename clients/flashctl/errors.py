"""Errors whose message names the cause in one line, and is safe to show to any user."""


class FlashError(Exception):
    """The base of every error that Flash raises on purpose."""


class InvalidInput(FlashError, ValueError):
    """A file, table, option or formula that cannot be used as given."""


class NotFound(FlashError, LookupError):
    """No dataset, job or version has that name."""


class AlreadyExists(FlashError):
    """The name is taken."""


class WrongState(FlashError):
    """The request is well formed, but cannot be met now: no model yet, or no GPU."""


class LimitExceeded(FlashError, ValueError):
    """The input is past one of the limits in `flashctl.limits`, or the disk is full."""


class Damaged(FlashError):
    """A stored file no longer holds what was written to it."""


class Unauthenticated(FlashError):
    """The daemon needs a token, and was given none or a wrong one."""


class PermissionDenied(FlashError):
    """The token can only predict."""


class Unavailable(FlashError, ConnectionError):
    """No daemon answers at the address, or it is shutting down."""


class DeadlineExceeded(FlashError, TimeoutError):
    """The call took longer than the client's timeout."""
