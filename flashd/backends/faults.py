"""How a device says that work must be done elsewhere."""


class DeviceFault(Exception):
    """The device has failed, and takes no more work."""


class DeviceFull(Exception):
    """The device lacks the memory for this work, but is otherwise well."""
