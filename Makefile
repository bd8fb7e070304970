# Needs only Python 3.11 or later and make. Everything is installed in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Cases or groups for `make bench`; `.venv/bin/python -m bench.run --list` names them.
CASES ?=
SIZE ?= 3GB

.PHONY: demo test lint docs bench clean

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q reducer
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/core
	mkdir -p demo
	$(BIN)/python -m bench.corpus demo/data.jsonl --size 120MB
	$(BIN)/reducer stream demo/data.jsonl demo/sample.parquet --budget 10MB --stratify category --min-per-stratum 200 --force
	$(BIN)/reducer verify demo/data.jsonl demo/sample.parquet

test: .venv/dev
	$(BIN)/pytest -q -n 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/core
	$(BIN)/python docs/options.py > docs/options.md

bench: .venv/dev
	$(BIN)/python -m compileall -q reducer
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m bench.run $(CASES) --size $(SIZE)

clean:
	rm -rf demo bench/data build dist
