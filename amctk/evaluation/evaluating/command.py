"""`amctk.evaluate`: choosing the scenarios, the baselines and the loss."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from amctk.display.progress import progress_bar
from amctk.errors import InputError
from amctk.evaluation.evaluating.comparing import compare
from amctk.evaluation.evaluating.results import MODEL, Evaluation, Example
from amctk.evaluation.measuring import choosing
from amctk.evaluation.measuring.predictors import ModelPredictor, Predictor, that_load
from amctk.evaluation.measuring.text import loss_in_words
from amctk.interfaces import Loss, ModelFamily, Problem, Random, Scenario, Symmetry, Tasks
from amctk.machine.devices import batch_limit, choose_device, split
from amctk.model import Model
from amctk.registry import Registry, record

STREAM = 1
"""Training draws from streams of two keys, so streams of more keys are always fresh."""
BATCH, DEFAULT_ROWS = 200, 100
MOST_REPEATS, MOST_ROWS, MOST_PROCESS_ROWS = 1_000_000, 100_000, 2000
PATIENCE_SECONDS, PATIENCE_CELLS = 30.0, 5000
"""How long one fit may take before it counts as a hang. On more cells than that, it grows as their square."""


@dataclass(frozen=True)
class _Subject:
    """What is to be measured, and on what."""

    ours: Predictor
    scenarios: Sequence[Scenario]
    usual_baselines: Mapping[str, Any]
    place: str


def evaluate(
    model: str | PathLike[str],
    *,
    data: str | PathLike[str] | None = None,
    family: str | ModelFamily | None = None,
    loss: str | Loss | None = None,
    options: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    full: bool = False,
    baselines: bool | Mapping[str, Any] = True,
    rows: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Evaluation:
    """Measure a model's risk, with standard errors, beside baselines that see the same data sets.

    Args:
        model: A shipped model's name, or a run's folder.
        data: A folder of CSV files with the outcome last, to use instead of simulated scenarios.
        family: Whose scenarios to run. By default the model's own.
        loss: A registered name or an object. By default the model's own or, with `data`, "mse".
        options: Changes to the family or the loss, as for `--set`: `{"family.n": 50}`.
        repeats: Data sets for each scenario. The default takes about a minute in all.
        full: Use the paper's numbers of repeats.
        baselines: Whether to run the usual baselines, or scikit-learn-style estimators by name.
        rows: With `data`, how many rows to fit. The default is 100.
        seed: Seeds the data sets.
        device: Where the model runs.
        progress: Whether to show progress on standard error.
    """
    options = options or {}
    _check_numbers(repeats, full, rows, seed)
    if not isinstance(baselines, bool | Mapping) or (isinstance(baselines, Mapping) and MODEL in baselines):
        raise InputError('baselines must be True, False, or a dict of estimators under names other than "model".')
    if data is None and rows is not None:
        raise InputError("rows is for real tables, with data. For a family, set family.n.")
    if data is not None and (family is not None or choosing.changes_to("family", options)):
        raise InputError("With data, the tables take the place of a family: leave out family and its options.")
    registry = Registry.discover()
    loaded = Model.load(model, registry)
    if data is None:
        subject = _on_family(model, loaded, choosing.choose_family(family, options, [loaded], registry), device)
    else:
        subject = _on_tables(model, loaded, Path(data), rows or DEFAULT_ROWS, device)
    ours, scenarios = subject.ours, subject.scenarios
    limits = [batch_limit(scenario.size, BATCH) for scenario in scenarios]
    cells = max(scenario.size.n * scenario.size.p for scenario in scenarios)
    patience = min(PATIENCE_SECONDS * max(1, cells / PATIENCE_CELLS) ** 2, 86_400)
    named = baselines if isinstance(baselines, Mapping) else subject.usual_baselines if baselines else {}
    others = [choosing.estimator_predictor(other, ours.problem, patience, name) for name, other in named.items()]
    problem = choosing.common_problem(ours.problem, [ours, *that_load(others)])
    # On a table the true mean is not known, and a run's loss may need it.
    scoring = choosing.choose_loss(loss, options, [loaded] if data is None else [], problem, registry)

    results, examples = [], []
    with progress_bar("Evaluating", progress) as advance:

        def batches(index: int, scenario: Scenario) -> Iterator[Tasks]:
            count, label = repeats or (scenario.full_repeats if full else scenario.repeats), _label(scenario)
            for part in split(0, count, limits[index]):
                advance((index + part.start / count) / len(scenarios), label)
                random = Random(seed, STREAM, index, part.start)
                yield (tasks := scenario.simulate(part.stop - part.start, scenario.size, random))
            first = tasks[:1].map(lambda tensor: tensor.clone())  # a view would keep the whole batch
            examples.append(Example(label, first, ours.predict(first)[0]))

        for index, scenario in enumerate(scenarios):
            results.append(compare(ours, others, scoring, scenario, batches(index, scenario)))
    notes = sorted(note for predictor in (ours, *others) for note in predictor.notes)
    notes += dict.fromkeys(text for row in results for text in row.failures.values())
    measure = f"Risk in {loss_in_words(record(scoring))} on {subject.place}"
    return Evaluation(fspath(model), measure, record(scoring), problem, results, notes, loaded.curve, examples)


def _check_numbers(repeats: int | None, full: bool, rows: int | None, seed: int) -> None:
    for name, number, most in (("repeats", repeats, MOST_REPEATS), ("rows", rows, MOST_ROWS)):
        if number is not None and not 2 <= number <= most:
            raise InputError(f"{name} must be at least 2 and at most {most:,}, not {number:,}.")
    if seed < 0:
        raise InputError("The seed cannot be negative.")
    if full and repeats is not None:
        raise InputError("full and repeats both set the number of data sets. Give one of them.")


def _on_family(source: str | PathLike[str], model: Model, family: ModelFamily, device: str) -> _Subject:
    ours, scenarios = choosing.model_predictor(source, model, family, choose_device(device)), family.scenarios()
    if Symmetry.ROWS not in model.procedure.architecture.symmetries:
        scenarios = [scenario for scenario in scenarios if scenario.size.n == family.size.n]
    if not scenarios:
        raise InputError(f"The family {family.name} has no scenario at a size that this model can fit.")
    return _Subject(ours, scenarios, choosing.family_baselines(family), f"the {family.name} family")


def _on_tables(source: str | PathLike[str], model: Model, folder: Path, rows: int, device: str) -> _Subject:
    # pandas and scikit-learn would delay a run's first step.
    from amctk.evaluation.evaluating.peers import standard_peers
    from amctk.evaluation.evaluating.real_tables import table_scenarios

    if reason := choosing.why_not(model, Problem()):
        raise InputError(f"The model {fspath(source)} cannot be scored on real tables: {reason}.")
    ours, peers = ModelPredictor(fspath(source), model.procedure.double(), choose_device(device)), standard_peers()
    if rows > MOST_PROCESS_ROWS:
        del peers["gaussian process"]
        ours.notes.add(f"The Gaussian process is left out: past {MOST_PROCESS_ROWS:,} rows it takes too long.")
    return _Subject(ours, table_scenarios(folder, rows), peers, "held-out rows, with the outcome's variance as 1")


def _label(scenario: Scenario) -> str:
    return f"{scenario.name}, n = {scenario.size.n}"
