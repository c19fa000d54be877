PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
RUNNABLE := $(VENV)/runnable
PACKAGES := '.[dev]'
PROCESSES := 4
LOWEST = $(shell sed -nE '/^dev =/q; s/^ +([[:alnum:]_.-]+)>=([0-9.]+).*/\1==\2/p' setup.cfg)
LIBRARY_TESTS ?= tests/api tests/workqueue tests/client tests/informers tests/runtime tests/webhooks/test_admission.py

# The tests start Python hundreds of times, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install test test-long test-lowest lint manifests chaos bench

run: $(RUNNABLE)
	$(BIN)/volumectl demo $(ARGS)

install: $(INSTALLED)

# Most of the suite waits on real servers, so it gains from more processes than there are cores.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(PROCESSES) --dist loadgroup --no-loadscope-reorder -m 'not long' $(ARGS)

test-long: $(INSTALLED)
	$(BIN)/pytest -m long $(ARGS)

test-on-%: $(INSTALLED)
	python=$$($(BIN)/python -m tests.support.pythons $*) && \
		$(MAKE) test PYTHON="$$python" VENV=.venv-$* ARGS="$(LIBRARY_TESTS)"

# The library's tests on the newest Python, with each `name>=version` of setup.cfg held at just that version.
# The linters are left out, as they need later ones. Most modules are never imported, so pip compiles none.
test-lowest: $(INSTALLED)
	python=$$($(BIN)/python -m tests.support.pythons 3.13) && \
		$(MAKE) test PYTHON="$$python" VENV=.venv-lowest ARGS="$(LIBRARY_TESTS)" \
		PACKAGES="'.[testing]' --no-compile pytest-timeout pytest-xdist $(LOWEST)"

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

manifests: $(INSTALLED)
	$(BIN)/python manifests/generate.py

chaos: $(INSTALLED)
	CHAOS_SECONDS=$${CHAOS_SECONDS:-1200} $(BIN)/pytest --timeout 0 --capture no tests/faults/test_chaos.py

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

# The demo needs no test runner and no linter.
$(RUNNABLE): PACKAGES := '.[demo]'

$(INSTALLED) $(RUNNABLE): setup.cfg pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("volumectl needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable $(PACKAGES)
	touch $@ $(RUNNABLE)
