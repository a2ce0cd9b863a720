from collections.abc import Mapping
from typing import Self, TypeAlias, final

from .packets import _BytesLike

_Value: TypeAlias = bool | int | float | str | bytes | None

@final
class Message:
    def __new__(
        cls,
        body: _BytesLike = b"",
        *,
        address: str | None = None,
        priority: int = 4,
        large: bool = False,
        expiration: int = 0,
        timestamp: int = 0,
        durable: bool = False,
        message_type: int = 0,
        user_id: _BytesLike | None = None,
        message_id: int = 0,
        properties: Mapping[str, _Value | _BytesLike] | None = None,
    ) -> Self: ...
    @property
    def body(self) -> bytes: ...
    @property
    def address(self) -> str | None: ...
    @property
    def priority(self) -> int: ...
    @property
    def large(self) -> bool: ...
    @property
    def expiration(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def durable(self) -> bool: ...
    @property
    def message_type(self) -> int: ...
    @property
    def user_id(self) -> bytes | None: ...
    @property
    def message_id(self) -> int: ...
    @property
    def properties(self) -> Mapping[str, _Value]: ...
    @property
    def encoded_size(self) -> int: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
