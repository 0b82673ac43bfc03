"""How a device says that work must be done elsewhere."""


class DeviceFault(Exception):
    """The device has failed, and takes no more work."""


class DeviceFull(Exception):
    """The device cannot take this work, for its size or its length, but is otherwise well."""
