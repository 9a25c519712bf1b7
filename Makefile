PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS ?= dev,office,render,signing
ALL_EXTRAS := dev,office,render,signing,semantic,cluster,cold

.PHONY: run test test-fast lint

# With URL=..., crawl that site and serve its search. Without, a small made-up web on loopback.
run: $(VENV)/.installed
	$(BIN)/dewline $(if $(URL),serve "$$URL",demo) $(ARGS)

test: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

test-fast: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/pytest -q -n 2 -m "not slow" $(ARGS)

# mypy needs every extra, and so the Python of .python-version.
lint: $(VENV)/.installed-$(ALL_EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@ $(VENV)/.installed
