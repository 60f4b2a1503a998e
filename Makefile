PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGE := $(shell find analyses -name '*.py' -o -name '*.pxd')

.PHONY: build demo test lint bench fuzz clean

build: $(VENV)/.compiled

demo: build
	$(BIN)/lttui traces/tour

test: build
	$(BIN)/python -m pytest

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs clang and its sanitizer runtime.
FUZZ_SECONDS ?= 1200
FUZZ_TARGETS ?= decoder tsdl ctf2
fuzz: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check atheris
	tests/fuzz/run $(BIN)/python $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# For example: make bench ARGS='--trace DIR --large DIR --runs 3'
bench: build
	@$(BIN)/python -m tests.benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist *.egg-info
	find analyses -name '*.so' -delete

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# Python would run a stale compiled module without a word. Only those whose sources changed are rebuilt.
$(VENV)/.compiled: $(VENV)/.installed setup.py $(PACKAGE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
