"""The type checker that jaxtyping's import hook is given."""

from beartype import beartype


def check(function):
    """Only shapes are checked. The other annotations are mypy's, and bad input must reach amctk's own errors."""
    function.__annotations__ = {
        name: hint for name, hint in function.__annotations__.items() if "jaxtyping." in repr(hint)
    }
    return beartype(function)
