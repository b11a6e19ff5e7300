PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint check

demo: .venv/demo.installed
	@$(BIN)/unbraid demo

test: .venv/dev.installed
	$(BIN)/pytest -n auto --dist loadfile

check: lint
	$(BIN)/pytest -n auto -m 'not server and not slow'

lint: .venv/dev.installed .venv/train.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that a target installs only what it needs, and only once.
.venv/%.installed: pyproject.toml | $(BIN)/python
	@echo 'Installing into .venv with the extra "$*". The first time takes a minute or two.'
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
