"""What the four kinds of component have in common: a name and validated options."""

from abc import ABC
from typing import Any, ClassVar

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

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = self.Options(**options)
