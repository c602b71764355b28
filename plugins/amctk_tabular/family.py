"""Made-up problems as varied as real tables."""

from torch import Tensor

from amctk import Description, ModelFamily, Random, Signal, Size, Tasks
from amctk_tabular.columns import draw_columns, hide_cells
from amctk_tabular.knobs import Knobs, noise_level, read_knobs
from amctk_tabular.outcomes import draw_mean, draw_noise

FEWEST_ROWS = 64
"""Columns are standardized over the simulated rows, so a few more are drawn than a tiny task needs."""


class Tabular(ModelFamily):
    """Tables with correlated, skewed, discrete and missing features, any smoothness, and any noise.

    A latent sets a table's traits, such as how collinear or noisy it is. The rest is drawn afresh.
    """

    name = "tabular"
    signal = Signal("general", missing=True, sign_symmetric=True)
    latent_shape = (len(Knobs._fields), 1)

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        knobs, rows = read_knobs(latents), size.n + size.test_points
        columns = draw_columns(knobs, max(rows, FEWEST_ROWS), size.p, random)
        mean, noise_sd = draw_mean(columns, knobs, random), noise_level(knobs)
        y = mean + noise_sd * draw_noise(mean, columns, knobs, random)
        x = hide_cells(columns.observed, knobs, random)
        return Tasks.from_rows(x[:, :rows], y[:, :rows, 0], mean[:, :rows, 0], noise_sd.flatten(), size.n)

    def describe(self, latent: Tensor) -> Description:
        knobs = read_knobs(latent[None])
        settings = {name.replace("_", " "): knob.item() for name, knob in knobs._asdict().items()}
        high = ", ".join(name for name, value in settings.items() if value > 0.8) or "nothing"
        low = ", ".join(name for name, value in settings.items() if value < 0.2) or "nothing"
        return Description(f"noise {noise_level(knobs).item():.2g} times the signal; high: {high}; low: {low}")
