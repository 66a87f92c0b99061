# Missing tools are installed in this folder. docs/testing.md describes the targets.
TOOLS ?= .tools
export TOOLS
export PYTHONPATH := $(CURDIR)/scripts
BIN := $(TOOLS)/python/bin

.PHONY: build test lint tools
.NOTPARALLEL:

build:
	@command -v cargo >/dev/null || { echo "cargo is missing: install Rust with rustup."; exit 1; }
	cargo build --release --locked

tools:
	@python3 scripts/install.py

test: tools build lint
	cargo test --locked
	$(BIN)/pytest $(ARGS)

lint:
	@python3 scripts/install.py python
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/shellcheck .ci/run $(wildcard scripts/*.sh benches/*.sh tests/*.sh)
