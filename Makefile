PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv/oldest

.PHONY: run test test-oldest docs examples bench bench-gpu results

run: .venv/installed
	$(BIN)/amctk run --family flam --arch fourmodule

test: .venv/installed docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist worksteal

# With each requirement at the lower bound that pyproject.toml gives it. Help is laid out differently there.
test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest -k "not generated_reference"

docs: .venv/installed
	$(BIN)/zensical build --strict --clean

examples: .venv/installed
	$(BIN)/python docs/illustrate.py

bench: .venv/peers
	$(BIN)/python -m benchmarks $(ARGS)

bench-gpu: .venv/installed
	$(BIN)/python -m benchmarks gpu

results: .venv/installed
	$(BIN)/python -m benchmarks.results

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install --quiet -c $(OLDEST)/bounds.txt -e ".[dev]"
	touch $@

.venv/peers: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"
	touch $@
