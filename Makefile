PYTHON ?= python3
BIN := .venv/bin
# Each target installs only what it uses. A stamp such as .venv/.dev says that an extra is there.
STAMP := .venv/.
FOLDERS := train arena envs viewer baselines games configs
TYPED := build/typed/quintaquark
# A file stays on one worker, so that its tests share their fixtures and compiled kernels.
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-all test-bounds test-examples lint docs bench linked-tree
.SECONDARY:

demo: $(STAMP)train
	$(BIN)/quintaquark demo --minutes 1.3

test: $(STAMP)dev
	$(PYTEST) -m "not slow"

test-slow: $(STAMP)dev
	$(PYTEST) -m slow

test-all: test test-slow

# `test` skips what needs TorchRL, Tianshou, SuperSuit or d3rlpy unless these are installed.
test-examples: $(STAMP)dev $(STAMP)torchrl $(STAMP)tianshou $(STAMP)stock
	$(BIN)/pytest -q tests/test_examples.py tests/test_stock_libraries.py tests/test_manual.py

# Numba checks no index unless asked to.
test-bounds: $(STAMP)dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST)

# Building the site is the check for broken links.
lint: $(STAMP)dev linked-tree docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p quintaquark
	cd build/typed && ../../$(BIN)/lint-imports --no-cache --config ../../pyproject.toml

docs: $(STAMP)docs linked-tree
	$(BIN)/python scripts/gather_pages.py build/pages
	$(BIN)/mkdocs build

bench: $(STAMP)bench
	$(BIN)/python benchmarks/elo_for_time.py
	$(BIN)/python benchmarks/speed.py

# Tools that read the source cannot see the folder mapping of pyproject.toml, so they get links.
linked-tree:
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	ln -s $(foreach path,$(FOLDERS) $(wildcard quintaquark/*),"$(CURDIR)/$(path)") $(TYPED)

$(STAMP)%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
