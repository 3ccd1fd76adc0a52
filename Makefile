# Every target sets up what it needs, in .venv.

PYTHON ?= $(shell for p in python3.12 python3.11 python3; do \
	$$p -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))' 2>/dev/null \
	&& echo $$p && break; done)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test quick lint bench pins

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Tocsin needs Python 3.11 or 3.12" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	test -d demo/sample || $(BIN)/tocsin sample demo/sample
	$(BIN)/tocsin replay demo/sample --out demo/out --format jsonl --overwrite

test: $(READY)
	$(BIN)/pytest

# The tests that need no JVM.
quick: $(READY)
	$(BIN)/pytest -m 'not jvm'

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m benchmarks $(BENCH)

# Pins what .venv holds now.
pins:
	$(BIN)/pip list --format=freeze --exclude tocsin --exclude pip --exclude setuptools > constraints.txt
