PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TOOLS := build/tools
PACKAGE := $(shell find analyses -name '*.py' -o -name '*.pxd')

.PHONY: build demo test test-fuzz test-corpus test-guest lint bench bench-guest bench-watching fuzz screenshot wheel check-install bundle check-bundle clean
.DELETE_ON_ERROR:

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
	$(BIN)/python -m pytest tests/analysis/recordings/first_rows.py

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

# These record, so they boot a throwaway guest. tests/guest/boot says what that needs; the benchmark adds rt-tests, postgresql, nginx and wrk.
KERNEL ?= amd64 6.12-amd64
BOOT := PYTHON=$(BIN)/python tests/guest/boot
test-guest: build
	$(BIN)/python -m compileall -q analyses tui
	for kernel in $(KERNEL); do \
		$(BOOT) $$kernel $(BIN)/python -m pytest -p no:cacheprovider -o faulthandler_timeout=180 --verbose tests/guest $(ARGS) || exit; \
	done

bench-guest: build
	$(BIN)/python -m compileall -q analyses tui
	$(BOOT) $(firstword $(KERNEL)) $(BIN)/python -m tests.guest.overhead $(or $(ARGS),5)

# Replays saved buffers, and so traces nothing.
bench-watching: build
	$(BIN)/python -m tests.benchmarks.watching server $(ARGS)
	$(BIN)/python -m tests.benchmarks.watching churn

# For example: make bench ARGS='--trace DIR --large DIR --runs 3', or ARGS='--only stacks spans'
bench: build
	@$(BIN)/python -m tests.benchmarks $(ARGS)

screenshot: build
	$(BIN)/python -m tests.app.screenshot docs/triage.svg traces/busy-workers 110x28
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

# Needs micromamba. ARCH=aarch64 builds for arm64 on x86-64, and needs gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
ARCH := $(shell uname -m)
BUNDLE_EXTRAS ?=
CARRIED_PYTHON := 3.13
CONDA := micromamba create --quiet --yes --override-channels --channel conda-forge
BUNDLE_TOOLS := $(abspath build/bundle/tools)
WITH_TOOLS := PATH="$(BUNDLE_TOOLS)/bin:$$PATH"
PARTS := build/bundle/$(ARCH)
EXTRAS := $(shell echo '$(BUNDLE_EXTRAS)' | tr -d '[]')
RUNTIME := $(PARTS)/runtime$(EXTRAS).zip
ifeq ($(ARCH),$(shell uname -m))
BUNDLE := dist/lttui
MODULES := .
else
BUNDLE := dist/$(ARCH)/lttui
MODULES := $(PARTS)/modules
CROSS := $(ARCH)-linux-gnu-
bundle: $(MODULES)/.compiled
endif

bundle: build $(PARTS)/launcher $(RUNTIME)
	mkdir -p $(dir $(BUNDLE))
	$(WITH_TOOLS) python -m scripts.bundle.join $(PARTS)/launcher $(RUNTIME) $(MODULES) $(BUNDLE)

# Needs root, for mounts of its own.
check-bundle: bundle build/bundle/glibc/.installed
	$(PYTEST) tests/shipping/bundle.py

clean:
	rm -rf $(VENV) build dist *.egg-info
	find analyses -name '*.so' -delete

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

$(TOOLS)/.installed:
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet --disable-pip-version-check auditwheel build patchelf
	touch $@

# Python would run a stale compiled module without a word. Only those whose sources changed are rebuilt.
$(VENV)/.compiled: $(VENV)/.installed setup.py $(PACKAGE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

$(BUNDLE_TOOLS)/.installed:
	$(CONDA) --prefix $(@D) python=$(CARRIED_PYTHON) go-nocgo patchelf pyelftools uv
	touch $@

# OpenSSL loads its settings, and so code, from the prefix that it was built for. That must be one that only root can make.
$(PARTS)/python/.installed:
	$(CONDA) --prefix $(abspath $(@D)) --platform linux-$(ARCH:x86_64=64) --relocate-prefix /usr/lib/lttui \
		python=$(CARRIED_PYTHON) libstdcxx
	touch $@

$(RUNTIME): pyproject.toml $(wildcard scripts/bundle/*.py) $(PARTS)/python/.installed $(BUNDLE_TOOLS)/.installed
	rm -rf $(PARTS)/libraries
	$(WITH_TOOLS) uv pip install --quiet --python $(BUNDLE_TOOLS) --python-platform $(ARCH)-manylinux_2_28 --only-binary :all: \
		--target $(PARTS)/libraries --requirements pyproject.toml $(EXTRAS:%=--extra %)
	$(WITH_TOOLS) python -m scripts.bundle.runtime $(PARTS)/python $(PARTS)/libraries $(BUNDLE_TOOLS)/go $(CROSS)strip $@

$(PARTS)/launcher: $(wildcard scripts/bundle/launcher/*) $(BUNDLE_TOOLS)/.installed
	$(WITH_TOOLS) CGO_ENABLED=0 GOARCH=$(patsubst aarch64,arm64,$(ARCH:x86_64=amd64)) \
		go build -C scripts/bundle/launcher -trimpath -buildvcs=false -ldflags '-s -w' -o $(abspath $@)

$(PARTS)/modules/.compiled: $(VENV)/.compiled $(PARTS)/python/.installed
	CC=$(CROSS)gcc LDSHARED='$(CROSS)gcc -shared' _PYTHON_HOST_PLATFORM=linux-$(ARCH) $(BIN)/python setup.py --quiet build_ext \
		--include-dirs $(PARTS)/python/include/python$(CARRIED_PYTHON) --build-temp $(PARTS)/objects --build-lib $(@D)
	touch $@

build/bundle/glibc/.installed:
	$(CONDA) --prefix $(abspath $(@D)) sysroot_linux-$(ARCH:x86_64=64)=2.28
	touch $@
