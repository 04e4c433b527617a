PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint bench

demo: $(VENV)/has-base
	$(BIN)/perrin demo

# With a worker on every core, BLAS's own threads would only spin.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto

test: $(VENV)/has-test
	$(PYTEST) --dist loadfile -m "not slow"

test-slow: $(VENV)/has-test
	$(PYTEST) -m slow

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
