PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
INSTALLED := .venv/installed
DEVELOPING := .venv/developing
PEERS := .venv-peers/installed

.PHONY: demo test test-defaults test-ray lint bench reproduce

demo: $(INSTALLED)
	$(BIN)/rlexp-train experiment=demo

test: $(DEVELOPING)
	$(PYTEST) -m 'not defaults and not ray'

test-defaults: $(DEVELOPING)
	$(PYTEST) -m defaults

# Hydra's Ray launcher needs an old cloudpickle, so it is installed here and not with `dev`.
test-ray: $(DEVELOPING)
	$(PIP) --editable '.[dev,ray]'
	$(BIN)/pytest -m ray

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(DEVELOPING) $(PEERS)
	$(BIN)/python scripts/benchmark.py --peer-python .venv-peers/bin/python
	$(BIN)/python scripts/time_commands.py

reproduce: $(INSTALLED)
	PYTHONPATH=scripts $(BIN)/python -m reproduce

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

# Box2D has no wheel for this Python. Its source calls swig, which an isolated build cannot find.
$(DEVELOPING): $(INSTALLED)
	$(PIP) swig setuptools
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) --no-build-isolation box2d-py
	$(PIP) --editable '.[dev]'
	touch $@

# The peers get an environment of their own, since they are no dependency of rlexp.
$(PEERS): scripts/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	.venv-peers/bin/pip install --quiet --no-deps mushroom-rl==1.10.2
	touch $@
