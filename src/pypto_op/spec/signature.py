"""A function's parameters as its source gives them, and matching a call's arguments to them."""

import ast
from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")


class Signature(Struct):
    positional: list[str]
    keyword_only: list[str]
    required: list[str]
    takes_more_positional: bool
    takes_more_keywords: bool
    tensors: frozenset[str] = frozenset()  # PyPTO's parameters that accept nothing but a tensor
    returns_tensor: bool = False

    @property
    def names(self) -> list[str]:
        return self.positional + self.keyword_only

    def bind(self, positional: Sequence[T], keywords: Mapping[str, T]) -> dict[str, T]:
        """The arguments that have a parameter, in the parameters' order."""
        bound = dict(zip(self.positional, positional, strict=False))
        for name in self.names if keywords else ():
            if name in keywords:
                bound[name] = keywords[name]
        return bound

    def missing(self, count: int, keywords: Mapping[str, object]) -> list[str]:
        if len(self.required) <= count and not self.keyword_only:
            return []
        given = self.positional[:count]
        return [name for name in self.required if name not in given and name not in keywords]

    def surplus(self, count: int, keywords: Mapping[str, object]) -> str | None:
        """What a call passes that has no place here, worded to follow the function's name."""
        if count > len(self.positional) and not self.takes_more_positional:
            return f"takes at most {len(self.positional)} positional arguments, not {count}"
        for name in keywords:
            if name in self.positional[:count]:
                return f"gets `{name}` twice"
            if name not in self.names and not self.takes_more_keywords:
                return f"has no parameter `{name}`"
        return None


def signature_of(arguments: ast.arguments) -> Signature:
    positional = [parameter.arg for parameter in arguments.posonlyargs + arguments.args]
    keyword_only = [parameter.arg for parameter in arguments.kwonlyargs]
    optional = defaults_of(arguments)
    required = [name for name in positional + keyword_only if name not in optional]
    return Signature(positional, keyword_only, required, arguments.vararg is not None, arguments.kwarg is not None)


def defaults_of(arguments: ast.arguments) -> dict[str, ast.expr]:
    positional = arguments.posonlyargs + arguments.args
    optional = positional[len(positional) - len(arguments.defaults) :] + arguments.kwonlyargs
    given = zip(optional, [*arguments.defaults, *arguments.kw_defaults], strict=True)
    return {parameter.arg: default for parameter, default in given if default}
