# The environment lives in .venv and is made on first use. With PYTHON=… given, nothing is installed.
.DEFAULT_GOAL := help

ifeq ($(origin PYTHON),undefined)
PYTHON := .venv/bin/python
READY := .venv/.installed
TOOLS := .venv/.installed-dev
endif
BASE_PYTHON ?= python3
WORKERS ?= 2

.PHONY: help setup demo test lint format bench gpu-check sweeps results

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / {sub(/%/, "NAME", $$1); printf "  make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.venv/.installed: pyproject.toml constraints.txt
	@$(BASE_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "holder needs Python 3.11 or later. Name one: make BASE_PYTHON=python3.12 …")'
	test -x $(PYTHON) || $(BASE_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

setup: $(TOOLS) ## Make .venv, with the development tools

demo: $(READY) ## Train SortMPNN on ε-trees, which needs no download
	$(PYTHON) train.py $(ARGS)

reproduce-%: $(READY) ## Reproduce table1…7, figure1…8, alignment, wl, theory, ablation or all; flags go in ARGS="…"
	$(PYTHON) -m holder reproduce $* $(ARGS)

test: lint ## Run the linters and every test
	$(PYTHON) -m pytest --numprocesses $(WORKERS) --dist loadfile --quiet $(ARGS)

lint: $(TOOLS) ## Run ruff, mypy and the check that imports go one way
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -c 'import sys, importlinter.cli as cli; sys.exit(cli.lint_imports(no_cache=True))'

format: $(TOOLS) ## Format the code
	$(PYTHON) -m ruff check --fix .
	$(PYTHON) -m ruff format .

bench: $(READY) ## Time the layers against PyG's and against the padded formula
	$(PYTHON) scripts/bench.py $(ARGS)

gpu-check: $(READY) ## Test and time the kernels and models on a GPU, into one report
	$(PYTHON) scripts/gpu_check.py $(ARGS)

sweeps: $(READY) ## Generate configs/sweep/ from configs/paper/
	$(PYTHON) -c 'from holder.studies.sweeps import write_sweeps; write_sweeps()'

results: $(READY) ## Draw docs/results/ again from its records
	for records in docs/results/*/records; do \
		folder=$$(dirname $$records); \
		$(PYTHON) -m holder reproduce $$(basename $$folder) --render --out $$folder || exit; \
	done
