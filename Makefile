# The environment lives in .venv and is made on first use. With PYTHON=… given, nothing is installed.
.DEFAULT_GOAL := help

ifeq ($(origin PYTHON),undefined)
PYTHON := .venv/bin/python
READY := .venv/.installed
TOOLS := .venv/.installed-dev
endif
BASE_PYTHON ?= python3
WORKERS ?= 2
# The index that torch comes from when .venv is made: the --index-url that PyTorch's instructions give for your CUDA
# version, or for the CPU. Empty takes pip's default build.
TORCH_INDEX ?=
LOWEST_VENV ?= build/lowest
PIP_INSTALL = $(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt

# Two builds of torch overwrite each other's CUDA libraries, so an environment keeps the build that it began with.
ifneq ($(and $(READY),$(TORCH_INDEX),$(wildcard .venv/.installed)),)
ifneq ($(TORCH_INDEX),$(shell cat .venv/.torch-index 2>/dev/null))
$(error .venv holds another build of torch. Remove .venv, and run this again)
endif
endif

.PHONY: help setup demo test test-fast pytest test-slurm test-lowest lint format bench gpu-check sweeps results numbers docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / {sub(/%/, "NAME", $$1); printf "  make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# pip would compile every file of every package on one core. This leaves out their tests, and uses all cores.
define install
@$(BASE_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "holder needs Python 3.11 or later. Name one: make BASE_PYTHON=python3.12 …")'
test -x $(PYTHON) || $(BASE_PYTHON) -m venv .venv
@echo 'Installing into .venv: a few minutes and 2 GB, or more with a GPU build of torch.'
$(if $(TORCH_INDEX),$(PIP_INSTALL) --no-deps --index-url '$(TORCH_INDEX)' torch && echo '$(TORCH_INDEX)' >.venv/.torch-index)
$(PIP_INSTALL) --editable '$(1)'
@$(PYTHON) -W ignore -m compileall -qq -j 0 -x '/tests?/' .venv/lib holder || true  # some files are for later Pythons
endef

.venv/.installed: pyproject.toml constraints.txt
	$(call install,.)
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt
	$(call install,.[dev])
	@touch $@ .venv/.installed

setup: $(TOOLS) ## Make .venv, with the development tools

demo: $(READY) ## Train SortMPNN on ε-trees, which needs no download
	$(PYTHON) train.py $(ARGS)

reproduce-%: $(READY) ## Reproduce table1…7, figure1…8, alignment, wl, theory, ablation or all; flags go in ARGS="…"
	$(PYTHON) -m holder reproduce $* $(ARGS)

test: $(TOOLS) ## Run the linters and every test, side by side
	$(MAKE) --no-print-directory --jobs 2 lint pytest

test-fast: $(TOOLS) ## Run the tests that tests/slow.txt does not list
	$(MAKE) --no-print-directory pytest ARGS="-m 'not slurm and not slow' $(ARGS)"

pytest: $(TOOLS) ## Run every test; pytest's options go in ARGS="…"
	$(PYTHON) -m pytest --numprocesses $(WORKERS) --dist worksteal --quiet $(ARGS)

test-slurm: $(TOOLS) ## Run the Slurm tests on a real one-node cluster; needs root and Debian's Slurm packages
	scripts/one_node_slurm.sh $(PYTHON) -m pytest --quiet -m slurm tests/slurm $(ARGS)

test-lowest: ## Run the tests with the lowest version of each dependency that pyproject.toml allows
	test -x $(LOWEST_VENV)/bin/uv || { $(BASE_PYTHON) -m venv $(LOWEST_VENV) && $(LOWEST_VENV)/bin/pip install --quiet uv; }
	$(LOWEST_VENV)/bin/uv pip compile --quiet --python $(LOWEST_VENV) --resolution lowest-direct pyproject.toml >$(LOWEST_VENV)/lowest.txt
	$(LOWEST_VENV)/bin/uv pip install --quiet --python $(LOWEST_VENV) --constraint $(LOWEST_VENV)/lowest.txt --editable '.[dev]'
	$(MAKE) --no-print-directory pytest PYTHON=$(LOWEST_VENV)/bin/python

lint: $(TOOLS) ## Run ruff, mypy and the check that imports go one way
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -c 'import sys, importlinter.cli as cli; sys.exit(cli.lint_imports(no_cache=True))'

format: $(TOOLS) ## Format the code
	$(PYTHON) -m ruff check --fix .
	$(PYTHON) -m ruff format .

bench: $(READY) ## Run the benchmark ARGS=NAME, and write its figures into the manual; ARGS=--help lists them
	$(PYTHON) -m benchmarks $(ARGS)
	$(PYTHON) scripts/quote_results.py

gpu-check: $(READY) ## Test and time the kernels and models on a GPU, into one report
	$(PYTHON) scripts/gpu_check.py $(ARGS)

sweeps: $(READY) ## Generate configs/sweep/ from configs/paper/
	$(PYTHON) scripts/make_sweeps.py

results: $(READY) ## Draw docs/results/ again from its records, and quote it anew
	for records in docs/results/*/records; do \
		folder=$$(dirname $$records); \
		$(PYTHON) -m holder reproduce $$(basename $$folder) --render --out $$folder || exit; \
	done
	$(MAKE) --no-print-directory numbers

numbers: $(READY) ## Write the numbers that the README and the manual quote from docs/results/
	$(PYTHON) scripts/quote_results.py
	$(PYTHON) -m benchmarks tables

docs: $(TOOLS) ## Build the manual into build/site/
	$(PYTHON) -m mkdocs build
