"""What the four kinds of component have in common: a name and validated options."""

from abc import ABC
from typing import Any, ClassVar, Self

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor


class Component(ABC):
    """A named part of the game. Keyword arguments are validated by its nested `Options` model."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What users type to choose it. Defaults to the name of the class."""
    saved_version: ClassVar[int] = 1
    """Files record it. Raise it when old options or weights no longer fit, and extend `migrate`."""

    class Options(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        component = super().__new__(cls)
        vars(component)["_made_with"] = (arguments, keywords)
        # With this, the engine can tell weights that were drawn at random from weights that were chosen.
        vars(component)["_generator_state"] = torch.get_rng_state().numpy().tobytes()
        return component

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = self.Options(**options)

    def with_options(self, **changes: Any) -> Self:
        """A new object, made as this one was but for these options."""
        arguments, keywords = vars(self)["_made_with"]
        return type(self)(*arguments, **keywords | changes)

    @classmethod
    def migrate(
        cls, version: int, options: dict[str, Any], weights: dict[str, Tensor]
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Take the options and the `state_dict` that `version` saved to `version + 1`.

        `weights` is empty where a file has none for this component, as a model has none for its prior.
        It is also called with Adam's averages in the weights' place, so that they move with them.
        """
        return options, weights

    @classmethod
    def first_parameter_order(cls, names: list[str]) -> list[str]:
        """The trained parameters among the `state_dict` keys of version 1, as its `parameters()` ordered them.

        Only for migrating checkpoints of amctk 0.1.0, which number Adam's averages instead of naming them.
        """
        return []

    def misdeclared(self) -> str | None:
        """What is wrong with the way that the class is written, if anything."""
        return None if hasattr(self, "options") else "its __init__ must call super().__init__(**options)"
