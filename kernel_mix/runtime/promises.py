"""What a class says of itself holds for its own code, not for a user's replacement of it."""

from collections.abc import Iterable


def withdraw_promises(cls: type, methods: Iterable[str], **cautious: bool) -> None:
    """Give a user's subclass that overrides any of `methods` the `cautious` attribute values.

    Attributes that the subclass sets itself stay.
    """
    if cls.__module__.startswith("kernel_mix.") or vars(cls).keys().isdisjoint(methods):
        return
    for name, value in cautious.items():
        if name not in vars(cls):
            setattr(cls, name, value)
