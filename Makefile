# Each target does its own set-up, in .venv. It needs Rust and Python 3.11 or later.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SIDE_CRATES := benches/bare tests/fuzz
FUZZ_SECONDS ?= 300

.PHONY: test lint bench fuzz build

test: build
	cargo test --locked
	$(BIN)/python -m pytest

lint: build
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	for crate in $(SIDE_CRATES); do \
		(cd $$crate && cargo fmt --check && cargo clippy --locked --all-targets -- -D warnings) || exit 1; \
	done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest artemis_flow._native

bench: build
	$(BIN)/pip install --quiet ./benches/bare
	for bench in core scaling simulation accuracy broker audit; do $(BIN)/python benches/$$bench.py || exit 1; done

fuzz: build
	cargo fuzz --version || cargo install --locked cargo-fuzz
	PYTHON=$(BIN)/python tests/fuzz/run $(FUZZ_SECONDS)

build: .venv/ready
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked

.venv/ready: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
