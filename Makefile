PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/.plain
	$(BIN)/waitlist demo

# One thread a worker: the workers already fill the cores.
test: .venv/.full
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.plain: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.full: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev,postgres,research,server]"
	touch $@ .venv/.plain
