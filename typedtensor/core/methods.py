"""The ops that are also methods of `Tensor`."""


class Methods:
    __slots__ = ()
