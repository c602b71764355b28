"""Hypothesis strategies."""

from hypothesis import strategies as st
from torch import Tensor

from amctk.checks.case import Case
from amctk.interfaces import ModelFamily, Problem, Random, Tasks

USUAL = Problem()
_SEEDS = st.integers(0, 2**16)


def cases(n: int | None = None, p: int | None = None, problem: Problem = USUAL) -> st.SearchStrategy[Case]:
    """Small tasks of the kind that `problem` states, with ties and constant columns. Give `n` or `p` to fix it."""
    return st.builds(
        Case,
        seed=_SEEDS,
        tasks=st.integers(2, 3),
        n=st.just(n) if n else st.integers(2, 40),
        p=st.just(p) if p else st.integers(1, 6),
        test_points=st.integers(2, 5),
        tied_columns=st.integers(0, 3),
        constant_columns=st.integers(0, 1),
        problem=st.just(problem),
    )


def data_sets(n: int | None = None, p: int | None = None, problem: Problem = USUAL) -> st.SearchStrategy[Tasks]:
    """The float64 data of `cases`."""
    return cases(n, p, problem).map(Case.data)


def latents(family: ModelFamily, count: int = 2) -> st.SearchStrategy[Tensor]:
    """Batches of latents for `family`, from zero to extreme."""
    scales = st.sampled_from([1.0, 0.0, 1e-6, 10.0, 1e4])
    return st.builds(lambda seed, scale: scale * Random(seed).normal(count, *family.latent_shape), _SEEDS, scales)
