PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TOOLS := build/tools
PACKAGE := $(shell find analyses -name '*.py' -o -name '*.pxd')

.PHONY: build demo test test-fuzz test-corpus test-guest lint bench bench-guest fuzz screenshot wheel check-install bundle clean

build: $(VENV)/.compiled

demo: build
	$(BIN)/lttui traces/tour

# Tests start many processes, and without bytecode each would compile the source again.
# As in the program, NumPy starts no threads: they would spin, and take the other workers' cores.
PYTEST := PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal
test: build
	$(PYTEST) -m 'not fuzz'

test-fuzz: build
	$(PYTEST) -m fuzz

# Needs every set of the corpus but the bulk ones. LTTUI_REWRITE_ROWS=1 pins the rows afresh.
test-corpus: build
	$(BIN)/python -m pytest tests/analysis/first_rows.py

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs clang and its sanitizer runtime.
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= decoder tsdl ctf2 tracedat perfdata text pasted perfetto notes markers tracks ust search symbols
fuzz: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check atheris
	tests/fuzz/run $(BIN)/python $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# These record, so they boot a throwaway guest. tests/guest/boot says what that needs; they add linux-perf and rt-tests.
KERNEL ?= amd64
test-guest: build
	$(BIN)/python -m compileall -q analyses tui
	tests/guest/boot $(KERNEL) $(BIN)/python -m pytest -p no:cacheprovider -o faulthandler_timeout=180 --verbose tests/guest $(ARGS)

bench-guest: build
	$(BIN)/python -m compileall -q analyses tui
	tests/guest/boot $(KERNEL) $(BIN)/python -m tests.guest.overhead 5

# For example: make bench ARGS='--trace DIR --large DIR --runs 3', or ARGS='--only stacks spans'
bench: build
	@$(BIN)/python -m tests.benchmarks $(ARGS)

screenshot: build
	$(BIN)/python -m tests.app.screenshot docs/triage.svg traces/tour 110x28 down
	$(BIN)/python -m tests.app.screenshot docs/timeline.svg traces/tour 110x24 down enter

# The wheel is built from the sdist, which shows that the sdist is whole.
wheel: $(TOOLS)/.installed
	rm -rf build/package dist/lttui-*
	$(TOOLS)/bin/python -m build --quiet --outdir build/package
	PATH="$(abspath $(TOOLS))/bin:$$PATH" auditwheel repair --wheel-dir dist build/package/*.whl
	cp build/package/*.tar.gz dist/

# The distribution's own Python comes first: it is what a server has, and often an early release.
CHECK_PYTHONS ?= /usr/bin/python3 python3.11 python3.12 python3.13 python3.14
check-install: wheel
	tests/shipping/check-install dist/lttui-*.whl $(CHECK_PYTHONS)

# The server's Python, or several: each adds a NumPy of its own.
BUNDLE_PYTHONS ?= $(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
BUNDLE_EXTRAS ?=
bundle: wheel
	$(TOOLS)/bin/pex "$$(echo dist/lttui-*.whl)$(BUNDLE_EXTRAS)" --console-script lttui --output-file build/lttui.pex \
		--venv --sh-boot --use-pip-config --resolver-version pip-2020-resolver \
		$(foreach version,$(BUNDLE_PYTHONS),--complete-platform "$$($(TOOLS)/bin/python scripts/describe_python.py $(version))")
	$(TOOLS)/bin/python scripts/trim_bundle.py build/lttui.pex dist/lttui

clean:
	rm -rf $(VENV) build dist *.egg-info
	find analyses -name '*.so' -delete

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

$(TOOLS)/.installed:
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet --disable-pip-version-check auditwheel build patchelf pex
	touch $@

# Python would run a stale compiled module without a word. Only those whose sources changed are rebuilt.
$(VENV)/.compiled: $(VENV)/.installed setup.py $(PACKAGE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
