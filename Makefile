PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest
# Where fewer leans on its dependencies most: files, tables, workers, kernels and the commands.
OLDEST_TESTS := tests/files tests/data tests/workers tests/test_jit.py \
	tests/cli/test_run_folder.py tests/screening/test_commands.py README.md

.PHONY: demo test test-oldest lint

demo: .venv/has-fewer
	$(BIN)/fewer demo

test: .venv/has-test
	$(BIN)/pytest

test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest $(OLDEST_TESTS)

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-fewer: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

# The oldest Typer uses names that Click 9 drops.
$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' $< > $(OLDEST)/bounds.txt
	sed -n 's/^dask = .*>=\(.*\)"]/dask==\1/p' $< >> $(OLDEST)/bounds.txt
	sed -n 's/^instruments = //p' $< | tr -d '[]" ' | tr '>,' '=\n' >> $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install --quiet --no-compile --constraint $(OLDEST)/bounds.txt \
		--editable '.[dask,instruments]' 'click<9' hypothesis polars pytest
	@touch $@
