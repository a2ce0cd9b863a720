# Each target does its own set-up, in .venv. It needs Rust and Python 3.11 or later.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SIDE_CRATES := benches/bare tests/fuzz
FUZZ_SECONDS ?= 300
FREE_THREADED_PYTHON ?= python3.14t
FREE_THREADED := $(CURDIR)/target/free-threaded
OLD_PYTEST := $(CURDIR)/target/old-pytest

.PHONY: test test-old-pytest test-free-threaded lint bench bench-free-threaded fuzz build build-free-threaded

test: build
	cargo test --locked
	$(BIN)/python -m pytest

# The plugin and the launcher as a user has them, installed from a wheel, under the oldest pytest that runs on 3.11.
test-old-pytest: build
	$(call install_wheel,$(PYTHON),$(OLD_PYTEST),pytest==6.2.5 'pytest-xdist<3')
	OTHER_PYTEST_PYTHON=$(OLD_PYTEST)/bin/python $(BIN)/python -m pytest tests/python/test_plugin_targets.py

test-free-threaded: build-free-threaded
	$(FREE_THREADED)/bin/python -m pytest -m "not java" tests/engine/test_threads.py tests/net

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
	for bench in core scaling dispatch simulation accuracy broker audit audit_growth diagnose; do $(BIN)/python benches/$$bench.py || exit 1; done

bench-free-threaded: build-free-threaded
	$(FREE_THREADED)/bin/python benches/threads.py

fuzz: build
	cargo fuzz --version || cargo install --locked cargo-fuzz
	PYTHON=$(BIN)/python tests/fuzz/run $(FUZZ_SECONDS)

build: .venv/ready
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked

build-free-threaded: .venv/ready
	$(call install_wheel,$(FREE_THREADED_PYTHON),$(FREE_THREADED),filelock hypothesis pytest)

# Given a Python, a folder and other packages, makes a new environment there with our wheel in it.
define install_wheel
	$(1) -m venv --clear $(2)
	$(BIN)/maturin build --release --locked --interpreter $(2)/bin/python --out $(2)/wheel
	$(2)/bin/python -m pip install --quiet $(2)/wheel/*.whl $(3)
endef

.venv/ready: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
