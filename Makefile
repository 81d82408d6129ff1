# The first of these that fits is used.
PYTHON ?= python3 python3.14 python3.13 python3.12 python3.11
PORT ?= 8000
FEATURES ?= $(LOOKALIKE_FEATURES)
EXTRAS ?= demo,heic,parquet,plot,raw
COMMA := ,
RUN_EXTRAS := $(EXTRAS)$(addprefix $(COMMA),$(filter semantic,$(FEATURES)))
BIN := .venv/bin
# Without a wheel, pip would compile LLVM or FAISS and fail at length. odfpy is plain Python.
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--only-binary :all: --no-binary odfpy -c constraints.txt -e
FITS = -c 'import sqlite3, sys; \
	sys.exit(not ((3, 11) <= sys.version_info < (3, 15) and sqlite3.sqlite_version_info >= (3, 35)))'
VERSIONS = -c 'import platform as p, sqlite3; \
	print("Python %s with SQLite %s on %s" % (p.python_version(), sqlite3.sqlite_version, p.platform()))'

.PHONY: run test lint always

# PHOTOS reaches the shell as a variable, so that any folder's name is safe.
export PHOTOS
run: export LOOKALIKE_FEATURES := $(FEATURES)
run: .venv/installed-$(RUN_EXTRAS)
	@if [ -n "$$PHOTOS" ]; then exec $(BIN)/lookalike serve --port $(PORT) -- "$$PHOTOS"; \
	else exec $(BIN)/lookalike demo --port $(PORT); fi

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 $(TEST_OPTIONS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	@echo "Installing into .venv; the first time takes a minute or two."
	@$(INSTALL) '.[$*]' >.venv/install.log 2>&1 || { \
	  echo "Cannot install for $$($(BIN)/python $(VERSIONS)): see .venv/install.log. Lookalike needs" \
	    "the network once, and Linux or macOS 15 on Apple silicon; elsewhere, use Docker." >&2; exit 1; }
	@$(BIN)/python -m app.precompile
	@touch $@

# An environment whose Python does not fit, or has gone, is made again.
.venv/pyvenv.cfg: always
	@[ -x $(BIN)/pip ] && $(BIN)/python $(FITS) 2>/dev/null && exit; \
	for python in $(PYTHON); do \
	  $$python $(FITS) 2>/dev/null && $$python -m venv --clear .venv >/dev/null 2>&1 && exit; \
	done; \
	echo "Lookalike needs Python 3.11 to 3.14 with venv and SQLite 3.35 or later, and found" \
	  "$$($(firstword $(PYTHON)) $(VERSIONS) 2>/dev/null || echo none):" \
	  "install one (on Debian, python3-venv too), or name it with PYTHON=PATH." >&2; exit 1
