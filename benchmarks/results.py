"""`python -m benchmarks.results [SECTION]...` prints the simulated tables of docs/results.md.

The section `flam` also draws the README's figure.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import amctk
from amctk import Estimate
from benchmarks.timing import heading, row

FIGURE = Path(__file__).parents[1] / "docs" / "headline.svg"
QUIET = {"progress": False}


def geometric_mean(scores):
    risks, errors = np.array([(score.risk, score.se) for score in scores]).T
    mean = np.exp(np.log(risks).mean())
    return Estimate(mean, mean * np.linalg.norm(errors / risks) / len(risks))


def _cell(score):
    return str(Estimate(score.risk, score.se))


def _sparse_scores(model, repeats):
    # Some models work at one n only, and the others need not spend time at n = 500.
    from amctk_flam import Flam

    class AtHundred(Flam):
        def scenarios(self):
            return super().scenarios()[:4]

    rows = amctk.evaluate(model, family=AtHundred(), repeats=repeats, baselines=False, **QUIET).rows
    return [line.scores["model"] for line in rows]


def sparse_geometric_mean(model, repeats=500):
    return geometric_mean(_sparse_scores(model, repeats))


def _published_table(title, models, repeats, baseline_repeats):
    """Slow baselines get `baseline_repeats` data sets of their own. With 0, they share those of the models."""
    rows = []
    for model in models:
        ours = amctk.evaluate(model, repeats=repeats, baselines=not baseline_repeats, **QUIET).rows
        theirs = amctk.evaluate(model, repeats=baseline_repeats, **QUIET).rows if baseline_repeats else ours
        for line, others in zip(ours, theirs, strict=True):
            scores = others.scores | line.scores
            if not rows:
                heading(title, "model", "scenario", "n", *scores, *(f"*{name}*" for name in line.published))
            quoted = (f"*{risk:.2f}*" for risk in line.published.values())
            row(model, line.scenario, line.n, *map(_cell, scores.values()), *quoted)
            line.scores.update(scores)
            rows.append(line)
    return rows


def flam():
    import matplotlib as mpl

    from amctk.display.plotting import STYLE
    from amctk.reports.evaluation import plot_risks

    rows = _published_table("FLAM", ("flam-s1", "flam-s5"), 300, 0)
    ours = geometric_mean(line.scores["model"] for line in rows)
    ratio = np.exp(np.mean([np.log(line.published["best"]) for line in rows])) / ours.risk
    print(f"\nBest published over ours, on geometric average: {ratio:.2f} ± {ratio * ours.se / ours.risk:.2f}")
    for line in rows:
        line.scores["amctk"], line.scores["FLAM, cross-validated"] = (
            line.scores.pop("model"),
            line.scores.pop("flam_cv"),
        )
        del line.scores["flam"]
    with mpl.rc_context(STYLE):
        plot_risks(rows).savefig(FIGURE, metadata={"Date": None})


def linear():
    _published_table("Sparse linear", ("linear-s1", "linear-s5"), 5000, 250)


def worst_cases():
    from amctk.evaluation.measuring.choosing import choose_family, family_baselines
    from amctk.model import Model
    from amctk.registry import Registry

    heading("Worst cases", "model", "worst risk found", "floor", "ratio", "baselines' worst", "where")
    for name in ("linear-s1", "linear-s5", "flam-s1", "flam-s5"):
        audit = amctk.audit(name, **QUIET)
        family = choose_family(None, {}, [Model.load(name)], Registry.discover())
        baselines, (found,) = family_baselines(family), audit.findings
        others = amctk.audit(*baselines.values(), family=family, minutes=0.5, **QUIET).findings
        theirs = "; ".join(f"{label} {other.result()}" for label, other in zip(baselines, others, strict=True))
        row(name, found.result(), audit.floor, f"{audit.ratio(found):.2f}", theirs, found.description.text)


def _train(folder, *components, **arguments):
    return amctk.run(*components, out=tempfile.mkdtemp(dir=folder), tracking=False, **arguments, **QUIET)


def ablation():
    heading(
        "Invariance ablation", "`fourmodule`", "data sets", *(f"sparse {k}" for k in range(1, 5)), "geometric mean"
    )
    with tempfile.TemporaryDirectory() as folder:
        for option in (None, "row_invariant", "feature_invariant"):
            result = _train(
                folder, "flam", "fourmodule", options={f"arch.{option}": False} if option else {}, minutes=0.5
            )
            scores = _sparse_scores(result, 500)
            label = f"`{option}=false`" if option else "as it is"
            row(label, f"{result.data_sets:,}", *map(_cell, scores), geometric_mean(scores))


def adversary():
    heading("What the adversary buys", "prior", "worst risk found", "boundary", "interior")
    with tempfile.TemporaryDirectory() as folder:
        for prior in ("fixed", "mixture"):
            options = {"family.sparsity": 5, "test_points": 40}
            result = _train(folder, "sparse-linear", prior=prior, options=options, steps=1200)
            rows = amctk.evaluate(result, full=True, baselines=False, **QUIET).rows[:2]
            worst = amctk.audit(result, minutes=0.3, **QUIET).findings[0].result()
            row(prior, worst, *(_cell(line.scores["model"]) for line in rows))


if __name__ == "__main__":
    sections = {section.__name__: section for section in (flam, linear, worst_cases, ablation, adversary)}
    for name in sys.argv[1:] or sections:
        sections[name]()
