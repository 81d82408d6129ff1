PYTHON ?= python3
PORT ?= 8000
EXTRAS ?= demo,parquet,plot
BIN := .venv/bin
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: run test lint

# PHOTOS reaches the shell as a variable, so that any folder's name is safe.
export PHOTOS
run: .venv/installed-$(EXTRAS)
	@if [ -n "$$PHOTOS" ]; then exec $(BIN)/lookalike serve --port $(PORT) -- "$$PHOTOS"; \
	else exec $(BIN)/lookalike demo --port $(PORT); fi

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 $(TEST_OPTIONS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a minute or two."
	$(INSTALL) '.[$*]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
