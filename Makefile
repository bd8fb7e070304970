# Needs Python 3.14 or later with its headers, a C compiler and make. Everything is installed in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-build-isolation --config-settings editable_mode=compat --editable
# Cases or groups for `make bench`; `.venv/bin/python -m bench.run --list` names them.
CASES ?=
SIZE ?= 3GB

.PHONY: kernels demo test lint docs bench clean

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade Cython setuptools
	$(INSTALL) .
	$(BIN)/python -m compileall -q reducer
	touch $@

.venv/dev: .venv/core
	$(INSTALL) '.[dev]'
	touch $@

# Compiles only those that have changed.
kernels: .venv/core
	$(BIN)/python setup.py -q build_ext --inplace

demo: kernels
	mkdir -p demo
	$(BIN)/python -m bench.corpus demo/data.jsonl --size 120MB
	$(BIN)/reducer stream demo/data.jsonl demo/sample.parquet --budget 10MB --stratify category --min-per-stratum 200 --force
	$(BIN)/reducer verify demo/data.jsonl demo/sample.parquet

test: .venv/dev kernels
	$(BIN)/pytest -q -n 2

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: kernels
	$(BIN)/python docs/options.py > docs/options.md

bench: .venv/dev kernels
	$(BIN)/python -m compileall -q reducer
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m bench.run $(CASES) --size $(SIZE)

clean:
	rm -rf demo bench/data build dist reducer/kernels/*.so
