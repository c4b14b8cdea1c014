# Each target sets up what it needs in .venv. PYTHON names the interpreter: 3.14 or later.
# The one in .python-version comes first, because lz4 and Vowpal Wabbit have no wheels for 3.15 yet.
PYTHON ?= $(shell command -v python$(shell cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test test-faults test-lowest kernels lint kafka bench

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

# The tests that reach every library, with each at the lowest version that pyproject.toml allows.
LOWEST_TESTS := tests/stream_nb/{stored,tokenisers,snapshots/test_local.py,test_exports.py,test_model.py} \
	tests/consumers/{events,cli/test_commands.py,test_configuration.py,web/test_api.py,web/test_metrics.py} \
	tests/consumers/transports/kafka/test_labels.py

test-lowest: SHELL := bash
test-lowest: .venv/lowest/installed
	.venv/lowest/bin/python -m devtools.compile_kernels
	.venv/lowest/bin/python -m pytest -n 2 --dist loadfile -m "not faults" $(LOWEST_TESTS) $(ARGS)

.venv/lowest/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m venv --clear .venv/lowest
	grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' > .venv/lowest/versions.txt
	.venv/lowest/bin/pip install --quiet --disable-pip-version-check --constraint .venv/lowest/versions.txt \
		--editable '.[dev]'
	@touch $@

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
