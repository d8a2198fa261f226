PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint site fuzz

demo: .venv/installed
	$(BIN)/pgnn-dsl example lake

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

site: .venv/installed-dev
	$(BIN)/mkdocs build --strict

fuzz: .venv/installed-dev
	$(BIN)/python -m tests.fuzz --files 100000

# The release of torch that the tests and the figures in docs/ are made with.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
