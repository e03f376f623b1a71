# Each target installs what it needs into .venv. To choose the interpreter: make test PYTHON=python3.12
VENV := .venv
BIN := $(VENV)/bin
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name $(IS_RECENT) 2>/dev/null && echo $$name && break; done)

.PHONY: demo test bench lint

demo: $(VENV)/.has-examples
	$(BIN)/python examples/demo.py

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadgroup

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/speed.py

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# % is an extra in pyproject.toml.
$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	@echo 'Installing into $(VENV). The first time takes a minute or two.'
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(or $(PYTHON),false) $(IS_RECENT) || { echo 'Python 3.11 or newer is needed. Name it with PYTHON=...' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
