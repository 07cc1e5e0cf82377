PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo lint test integration bench bench-accuracy bench-speed docs lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[dask,s3,dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/slopecast demo

# mypy and import-linter find a package by its folder's name.
.links/slopecast:
	mkdir -p .links
	ln -sfn .. $@

lint: $(INSTALLED) .links/slopecast
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.links $(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Needs PostgreSQL's server programs, SeaweedFS's `weed` and Chromium on PATH.
integration: $(INSTALLED)
	$(BIN)/pytest -m integration

.venv-peers/.installed: benchmarks/peers-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.13.0
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

bench: bench-accuracy bench-speed

bench-accuracy: $(INSTALLED) .venv-peers/.installed
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/alerts.py

bench-speed: $(INSTALLED) .venv-peers/.installed
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/ndvi.py
	$(BIN)/python benchmarks/alarm_latency.py
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/tsd.py

docs: $(INSTALLED)
	$(BIN)/python docs/settings_page.py > docs/settings.md
	$(BIN)/python docs/tables_page.py > docs/tables.md

# Pin what is installed. The build tag goes, so that pip picks the torch that suits the machine.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.txt
