PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint check benchmarks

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

# Each benchmark at a tiny size, to show that it still runs. These timings mean nothing.
benchmarks: $(addprefix benchmark-,round_trip split history ingest commands pages search replays stalls)

TINY_round_trip := '--rounds 1 --scale 0.02 rest digests crawler busy gaps import'
TINY_split := 'speed --size 50 --long-room 100' 'steps --size 50' 'readers --size 100'
TINY_history := 'import --size 30 --large 0' 'export --size 50'
TINY_ingest := 'speed --size 1' 'redactions --size 9' 'memory --size 2'
TINY_commands := '--size 200 --rounds 1'
TINY_pages := '--size 200 --rounds 1' '--size 200 --rounds 1 --public'
TINY_search := 'rewordings --size 3' 'phrases --size 3' requests  'speed --size 200 --rounds 2'
TINY_stalls := 'thread --size 20 --rounds 1' 'redaction --size 200 --rounds 2' 'strangers --size 200 --seconds 1'
TINY_replays := 'suggestions --size 50' 'catchup --size 1'

benchmark-%: .venv/dev.installed
	for arguments in $(TINY_$*); do $(BIN)/python -m benchmarks.$* $$arguments || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that a target installs only what it needs, and only once.
.venv/%.installed: pyproject.toml | $(BIN)/python
	@echo 'Installing into .venv with the extra "$*". The first time takes a minute or two.'
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
