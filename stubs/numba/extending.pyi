from collections.abc import Callable

# In compiled code an intrinsic has the signature that it returns. All of ours give an integer.
def intrinsic(definition: Callable[..., object]) -> Callable[..., int]: ...
