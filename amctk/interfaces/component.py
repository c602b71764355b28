"""What the four kinds of component have in common: a name and validated options."""

from abc import ABC
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict


class Component(ABC):
    """A named part of the game. Keyword arguments are validated by its nested `Options` model."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What users type to choose it. Defaults to the name of the class."""

    class Options(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        component = super().__new__(cls)
        vars(component)["_made_with"] = (arguments, keywords)
        return component

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = self.Options(**options)

    def with_options(self, **changes: Any) -> Self:
        """A new object, made as this one was but for these options."""
        arguments, keywords = vars(self)["_made_with"]
        return type(self)(*arguments, **keywords | changes)

    def misdeclared(self) -> str | None:
        """What is wrong with the way that the class is written, if anything."""
        return None if hasattr(self, "options") else "its __init__ must call super().__init__(**options)"
