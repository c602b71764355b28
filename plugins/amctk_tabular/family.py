"""Made-up problems as varied as real tables."""

from typing import Any

from torch import Tensor

from amctk import Description, ModelFamily, Problem, Random, Size, Tasks
from amctk_tabular.columns import draw_columns, hide_cells
from amctk_tabular.irregular import FEWEST_ROWS, draw_table
from amctk_tabular.kinds import KINDS, contaminated, draw_outcomes, kind_number
from amctk_tabular.knobs import Knobs, Quirks, describe_knobs, noise_level, read_knobs
from amctk_tabular.outcomes import draw_mean, draw_noise


class Tabular(ModelFamily):
    """Tables with correlated, skewed, discrete and missing features, any smoothness, and any noise.

    A latent sets a table's traits, such as how collinear or noisy it is. The rest is drawn afresh.
    """

    name = "tabular"

    class Options(ModelFamily.Options):
        messy: bool = False
        """Add categories, replicates, weights, slips and other kinds of outcome, and ask for distributions."""

    options: Options

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        messy = self.options.messy
        self.latent_shape = (len(Knobs._fields) + len(Quirks._fields) * messy, 1)
        inputs: Any = ("weights", "categorical") if messy else ()
        self.problem = Problem(missing=True, sign_symmetric=True, distribution=messy, inputs=inputs, repeats=messy)

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        if self.options.messy:
            return self._simulate_messy(latents, size, random)
        (knobs,), rows = read_knobs(latents, Knobs), size.n + size.test_points
        columns = draw_columns(knobs, max(rows, FEWEST_ROWS), size.p, random)
        mean, noise_sd = draw_mean(columns, knobs, random), noise_level(knobs)
        y = mean + noise_sd * draw_noise(mean, columns, knobs, random)
        x = hide_cells(columns.observed, knobs, random)
        return Tasks.from_rows(x[:, :rows], y[:, :rows, 0], mean[:, :rows, 0], noise_sd.flatten(), size.n)

    def _simulate_messy(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        knobs, quirks = read_knobs(latents, Knobs, Quirks)
        # Amounts have a link of their own.
        knobs = knobs._replace(link=knobs.link * (kind_number(quirks.kind) != list(KINDS).index("amounts")))
        table, rows = draw_table(knobs, quirks, size, random), size.n + size.test_points
        weights = table.draw_copies(random)
        y, mean, variance = draw_outcomes(table, table.draw_function(random), weights, random)
        noise_sd = (variance.mean(1, keepdim=True) + 1e-8).sqrt()
        x, y = table.shown(random)[:, :rows], contaminated(table, y, noise_sd, random)[:, :rows, 0]
        inputs = {"weights": weights[..., 0], "categorical": table.categorical}
        return Tasks.from_rows(x, y, mean[:, :rows, 0], noise_sd.flatten(), size.n, **inputs)

    def describe(self, latent: Tensor) -> Description:
        groups = read_knobs(latent[None], *((Knobs, Quirks) if self.options.messy else (Knobs,)))
        kind = f"{list(KINDS)[int(kind_number(groups[1].kind))]}, " if self.options.messy else ""
        noise = f"noise {noise_level(groups[0]).item():.2g} times the signal"
        return Description(f"{kind}{noise}; {describe_knobs(groups, leave_out=('kind',))}")
