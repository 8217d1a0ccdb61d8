# Each target sets up the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
# The tests start stacktool many times, which takes twice as long without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-rest test-all check format docs faults histories bench live replay

demo: .venv-demo/installed
	.venv-demo/bin/stacktool demo

test: .venv/installed
	$(BIN)/pytest -q -n auto --dist worksteal -m quick

test-rest: .venv/installed
	$(BIN)/pytest -q -n auto --dist worksteal -m "not quick"

test-all: .venv/installed
	STACKTOOL_TEST_ALL=1 $(BIN)/pytest -q -n auto --dist worksteal

check: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

docs: .venv/installed
	$(BIN)/python -m tools.docs.generate $(ONLY)

faults: .venv/installed
	STACKTOOL_TEST_ALL=1 STACKTOOL_TEST_FAULTS=all $(BIN)/pytest -q -n auto --dist worksteal tests/faults

# Today's random histories and sandbox, on the client of COMMIT.
COMMIT ?= HEAD
SEEDS ?= 1-20
histories: .venv/installed
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	git archive $(COMMIT) stacktool ':!stacktool/sandbox' | tar -x -C "$$scratch" && \
	cp -R stacktool/sandbox "$$scratch/stacktool" && cp -R tests tools pyproject.toml "$$scratch" && \
	cd "$$scratch" && PYTHONPATH="$$scratch" STACKTOOL_TEST_ALL=1 STACKTOOL_TEST_SEEDS=$(SEEDS) \
	$(abspath $(BIN))/pytest -q -n auto --tb=short tests/faults -k any_history

# Gitea and jj come from the folder in STACKTOOL_TEST_TOOLS, by default where .ci/run puts them.
bench: export STACKTOOL_TEST_TOOLS ?= $(CURDIR)/.tools/bin
bench: export STACKTOOL_TEST_GHSTACK = $(CURDIR)/.venv-ghstack/bin/ghstack
bench: export STACKTOOL_TEST_REVISE = $(CURDIR)/.venv-revise/bin/git-revise
bench: .venv/installed .venv-ghstack/installed .venv-revise/installed
	$(BIN)/python -m tools.bench $(ONLY)

# REPO counts only on the command line, so that no variable left in a shell picks the repository.
live: .venv/installed
	$(if $(filter command line,$(origin REPO)),,$(error Name a spare repository: make live REPO=URL))
	$(BIN)/python -m tools.live "$$REPO" $(if $(SIZE),--size $(SIZE)) $(if $(ONLY),--only $(ONLY))

replay: .venv/installed
	$(if $(RECORDING),,$(error Name what make live saved: make replay RECORDING=FOLDER))
	$(BIN)/python -m tools.live.replay "$$RECORDING"

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.venv-demo/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --constraint requirements-dev.txt --editable ".[sandbox,bot]"
	touch $@

.venv-ghstack/installed:
	$(PYTHON) -m venv .venv-ghstack
	.venv-ghstack/bin/pip install --quiet ghstack==0.18.0
	touch $@

.venv-revise/installed:
	$(PYTHON) -m venv .venv-revise
	.venv-revise/bin/pip install --quiet git-revise==0.7.0
	touch $@
