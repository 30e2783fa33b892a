"""What lets type checkers check the field names in `replace` and `set_status`.

None of this does anything at run time.
"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeVar

__all__ = ["Kind", "OfKind", "replace", "takes_status_fields"]

MYPY = False  # mypy takes this name as true, and pyright does not

if TYPE_CHECKING:
    import typing_extensions  # type checkers bring it

    Kind = typing_extensions.TypeVar("Kind", covariant=True, default=Any)
else:
    Kind = TypeVar("Kind", covariant=True)


class OfKind(Generic[Kind]):
    __slots__ = ()


if TYPE_CHECKING:
    _Fields = ParamSpec("_Fields")
    _T = TypeVar("_T", covariant=True)

    class _HasStatus(Protocol[_T]):
        @property
        def status(self) -> _T: ...

    class _CalledLikeTheStatusClass:
        def __get__(self, ctx: OfKind[_HasStatus[_T]], owner: object) -> type[_T]: ...

    def takes_status_fields(method: Callable[..., None]) -> _CalledLikeTheStatusClass: ...

    if MYPY:
        from dataclasses import replace  # mypy has a rule of its own for this function
    elif sys.version_info >= (3, 13):

        class _Replaceable(Protocol[_Fields, _T]):
            def __replace__(self, *args: _Fields.args, **changes: _Fields.kwargs) -> _T: ...

        def replace(
            obj: _Replaceable[_Fields, _T], /, *args: _Fields.args, **changes: _Fields.kwargs
        ) -> _T: ...
    else:
        from informers.objects.struct import replace
else:
    from informers.objects.struct import replace

    def takes_status_fields(method):
        return method
