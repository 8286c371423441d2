PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal
FIRST_STUDIES := aggregation cover_hart bootstrap_coverage curse_of_dimensionality
FILES ?= $(FIRST_STUDIES:%=studies/%.py)
TESTS ?= tests/engine tests/formats
NEWEST_PYTHON := 3.14
UV := build/uv/bin/uv
WINDOWS_TESTS ?= tests/spec/test_platforms.py tests/cli tests/engine \
	tests/end_to_end/test_interruption.py tests/end_to_end/test_lazy_storage.py
BENCHMARKS := small_runs compiled engine wide setups bootstrap neighbours smoothers trees \
	common_numbers summary report features interfaces shipped_studies

# Tests and examples start hundreds of Pythons. Without saved bytecode, each would compile simkit.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: studies mutants test quick test-lowest test-newest test-windows bench bench-scale docs examples

studies: $(VENV)/.installed
	$(BIN)/simkit run --strict $(FIRST_STUDIES:%=studies/%.py)

mutants: $(VENV)/.installed
	$(BIN)/python -m tools.mutants $(FILES)

test: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST)

quick: $(VENV)/.installed-test
	$(PYTEST) -m "not processes and not slow"

# The engine's tests and the README's example, each in a new environment. The lowest versions need
# the oldest Python that simkit supports, since most of them have no wheels for a later one.
test-lowest: $(UV)
	$(call test-in,build/lowest,$(PYTHON),lowest-direct)

test-newest: $(UV) build/python$(NEWEST_PYTHON)
	$(call test-in,build/newest,build/python$(NEWEST_PYTHON)/bin/python,highest)

test-lowest test-newest: export OMP_NUM_THREADS := 1
test-lowest test-newest: export OPENBLAS_NUM_THREADS := 1

define test-in
$(UV) venv --quiet --clear --python $(2) $(1)
$(UV) pip install --quiet --python $(1) --resolution $(3) --editable ".[test-engine]"
$(1)/bin/python docs/tools/examples.py README.md
$(1)/bin/pytest -q -n auto --dist worksteal $(TESTS)
endef

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv

build/python$(NEWEST_PYTHON):
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge python=$(NEWEST_PYTHON)

# WINDOWS_PYTHON is a command that runs a Windows Python with the test dependencies, as under Wine.
# Leave polars out under Wine 8: it cannot load there, and importing it takes gigabytes.
# The recipe spells out this folder for the processes that tests start. -rs gives the reason for each skip.
test-windows:
	$(if $(WINDOWS_PYTHON),,$(error Name a Windows Python, as in WINDOWS_PYTHON="wine python.exe"))
	PYTHONPATH="$$($(WINDOWS_PYTHON) -c 'import os; print(os.getcwd(), end="")')" \
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MPLBACKEND=agg \
	$(WINDOWS_PYTHON) -m pytest -q -rsfE $(WINDOWS_TESTS)

# Exit code 1 is an unexpected verdict. The gallery shows that as it is, unless STRICT is set.
docs: $(VENV)/.installed-docs
	$(BIN)/python docs/tools/examples.py
ifdef STRICT
	$(BIN)/simkit run --strict studies
else
	$(BIN)/simkit run studies || test $$? -eq 1
endif
	$(BIN)/python docs/tools/build_site.py

examples: $(VENV)/.installed-docs
	$(BIN)/python docs/tools/examples.py --update $(PAGES)

bench: $(VENV)/.installed-bench
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit 1; done

bench-scale: $(VENV)/.installed
	$(BIN)/python benchmarks/clusters.py
	$(BIN)/python benchmarks/large.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
