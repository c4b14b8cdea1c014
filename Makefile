# Each target sets up what it needs in .venv. PYTHON names the interpreter: 3.14 or later.
# The one in .python-version comes first, because lz4 and Vowpal Wabbit have no wheels for 3.15 yet.
PYTHON ?= $(shell command -v python$(shell cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test test-faults kernels lint kafka bench

demo: .venv/installed-web
	$(BIN)/stream-nb demo $(ARGS)

# More workers than cores, because many tests only wait. WORKERS=0 runs the tests in one process.
WORKERS ?= 6
# Tests start hundreds of interpreters. Each would otherwise start BLAS threads and, where
# PYTHONDONTWRITEBYTECODE is set, compile the sources again.
TEST_PYTHON := OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python

# A file stays with one worker, so that its browser, secured broker or corpus is set up once.
test: kernels
	$(TEST_PYTHON) -m pytest -n $(WORKERS) --dist loadfile -m "not faults" $(ARGS)

test-faults: kernels
	$(TEST_PYTHON) -m pytest -n $(WORKERS) --maxschedchunk 1 -m faults $(ARGS)

kernels: .venv/installed-dev
	$(TEST_PYTHON) -m devtools.compile_kernels

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

kafka: .venv/installed
	$(BIN)/python -m devtools.broker $(ARGS)

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

# pip, and not python, is the target: a venv that failed half-way has the one and lacks the other.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "stream-nb needs Python 3.14 or later: make PYTHON=/path/to/python3.14" >&2; exit 1; }
	$(PYTHON) -m venv .venv

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@
