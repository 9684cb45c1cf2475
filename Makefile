PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := $(VENV)/.ready
LOWEST ?= .venv-lowest
JOBS ?= auto
BIOME := npx --yes @biomejs/biome@2.6.11

.PHONY: demo test lint lowest wheel-check

demo: $(READY)  ## On simulated EEG: compare models in a report, and sum up a stay with its grouped alarms
	$(BIN)/eegclf demo

test: $(READY)  ## Tests on real EEG run when EEGCLF_TEST_DATA names its folder; those of pages need Chromium
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)  ## The JavaScript's linter needs Node.js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

lowest:  ## The tests, or those in TESTS, with every dependency at its lower bound. Needs uv
	uv venv --quiet --clear --python $(PYTHON) $(LOWEST)
	uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--no-annotate pyproject.toml --extra cluster --extra lsl --output-file $(LOWEST)/pins.txt
	uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable ".[test]"
	uv run --no-project --python $(LOWEST) pytest -n $(JOBS) --maxprocesses 4 --dist loadfile \
		-W ignore::DeprecationWarning $(TESTS)

wheel-check:  ## Build the wheel, install it afresh, and use it from another folder
	PYTHON=$(PYTHON) bash .ci/wheel-check

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"eegclf needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable ".[dev]"
	touch $@
