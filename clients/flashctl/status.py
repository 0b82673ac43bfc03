"""The one table between Flash's errors and gRPC's status codes, read in both directions."""

from grpc import StatusCode

from flashctl import errors

_ERRORS: dict[StatusCode, type[errors.FlashError]] = {
    StatusCode.INVALID_ARGUMENT: errors.InvalidInput,
    StatusCode.NOT_FOUND: errors.NotFound,
    StatusCode.ALREADY_EXISTS: errors.AlreadyExists,
    StatusCode.FAILED_PRECONDITION: errors.WrongState,
    StatusCode.RESOURCE_EXHAUSTED: errors.LimitExceeded,
    StatusCode.DATA_LOSS: errors.Damaged,
    StatusCode.UNAUTHENTICATED: errors.Unauthenticated,
    StatusCode.PERMISSION_DENIED: errors.PermissionDenied,
    StatusCode.UNAVAILABLE: errors.Unavailable,
    StatusCode.DEADLINE_EXCEEDED: errors.DeadlineExceeded,
}


def code_of(error: errors.FlashError) -> StatusCode:
    codes = (code for code, kind in _ERRORS.items() if isinstance(error, kind))
    return next(codes, StatusCode.INTERNAL)


def error_of(code: StatusCode, message: str) -> errors.FlashError:
    return _ERRORS.get(code, errors.FlashError)(message)
