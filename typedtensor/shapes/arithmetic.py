"""Names for writing shapes in annotations.

`Add`, `Sub`, `Mul`, `Div` and `Dim` are aliases of `Any`, so a checker without the plugin accepts
whatever they stand for. The plugin and the run time both recognise them by name.
"""

from typing import Any, TypeAlias, TypeVar

from typing_extensions import TypeAliasType

_A = TypeVar("_A", bound=int)
_B = TypeVar("_B", bound=int)

Add = TypeAliasType("Add", Any, type_params=(_A, _B))
Sub = TypeAliasType("Sub", Any, type_params=(_A, _B))
Mul = TypeAliasType("Mul", Any, type_params=(_A, _B))
Div = TypeAliasType("Div", Any, type_params=(_A, _B))
"""Division that rounds down."""

Dim = TypeAliasType("Dim", Any, type_params=(_A,))
"""`Dim[N]` is `N`, for a result whose size comes from an int argument."""

Rank0: TypeAlias = tuple[()]
Rank1: TypeAlias = tuple[Any]
Rank2: TypeAlias = tuple[Any, Any]
Rank3: TypeAlias = tuple[Any, Any, Any]
Rank4: TypeAlias = tuple[Any, Any, Any, Any]
Rank5: TypeAlias = tuple[Any, Any, Any, Any, Any]
Rank6: TypeAlias = tuple[Any, Any, Any, Any, Any, Any]
