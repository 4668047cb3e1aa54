CARGO ?= cargo
PYTHON ?= python3
PROFILE ?= release
# Much of a test's time is spent waiting for an API server.
WORKERS ?= 5
DIST ?= dist
# The functions'. arm64 needs `rustup target add aarch64-unknown-linux-gnu`.
ARCHITECTURES ?= x86_64

BIN := .tools/bin
TARGET := $(or $(CARGO_TARGET_DIR),target)/debug
RELEASE := $(dir $(TARGET))release
export PATH := $(CURDIR)/$(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/tests

# Cargo builds a dependency again for each set of features, and every choice of packages and
# targets can mean another set. So lint, build and test all make the same choice.
EVERYTHING := --locked --workspace --all-targets
SHELL_SCRIPTS := .ci/run $(wildcard scripts/*.sh)

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help demo test lint test-rust test-python format build binaries release-binaries generated events dist dist-stack bench fuzz \
	differential soak advisories tools cluster-tools

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: cluster-tools binaries ## Watch a real API server ask the functions; KEEP=1 stays up
	@$(BIN)/python scripts/demo.py $(if $(filter-out 0,$(KEEP)),--keep)

test: lint test-rust test-python ## Run every check

lint: tools ## Check formatting, lints, types, licences, the workflows and the chart
	$(CARGO) fmt --all --check
	$(if $(wildcard fuzz/Cargo.toml),$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/shellcheck $(SHELL_SCRIPTS)
	$(BIN)/actionlint .github/workflows/*.yml examples/fleet/workflow.yml
	$(BIN)/helm lint --strict --quiet infra/chart --set image.repository=example.com/admitctl
	$(CARGO) deny --locked --workspace check licenses sources bans
	$(CARGO) clippy $(EVERYTHING) -- --deny warnings

test-rust: build ## Run the unit, table and property tests
	$(CARGO) test --locked --workspace

test-python: tools build ## Run the tests that use real programs; ARGS go to pytest
	$(BIN)/pytest --numprocesses=$(WORKERS) --dist=loadfile $(ARGS)

format: tools ## Format the Rust and the Python
	$(CARGO) fmt --all
	$(if $(wildcard fuzz/Cargo.toml),$(CARGO) fmt --manifest-path fuzz/Cargo.toml)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

build: ## Build the binaries and the Rust tests, in the dev profile
	$(CARGO) build $(EVERYTHING)

generated: cluster-tools binaries ## Write the generated files again
	$(TARGET)/xtask
	$(BIN)/python -m oracle.kinds > crates/manifest/src/apiserver/kinds.tsv
	$(BIN)/python -m oracle.go_types > crates/manifest/src/apiserver/go_types.tsv
	$(BIN)/python -m oracle.schemas | $(TARGET)/xtask schemas > crates/patch/src/schemas.tsv

events: cluster-tools binaries ## Capture events/ again from a real API server
	$(BIN)/python -m replay.capture

dist: $(if $(STACK),,dist-stack) ## Pack a release into dist/; PROFILE=dev is quicker, and not for AWS
	$(if $(filter dev,$(PROFILE)),,$(CARGO) build --locked --profile $(PROFILE) --package admitctl)
	$(PYTHON) scripts/dist.py archive "$(DIST)" --profile $(PROFILE) --stack "$(or $(STACK),$(DIST)/stack)"

# The same for every archive. It takes Linux, so macOS is given its folder as STACK.
dist-stack: tools $(if $(filter dev,$(PROFILE)),build)
	$(BIN)/python scripts/dist.py stack "$(DIST)/stack" --profile $(PROFILE) --architectures $(ARCHITECTURES)

bench: release-binaries ## Measure the release binaries against their peers
	@$(PYTHON) scripts/tools.py test bench
	$(BIN)/python -m bench $(ARGS)

fuzz: ## Fuzz the parsers, the evaluator and the merge
	scripts/fuzz.sh $(ARGS)

differential: tools binaries ## Compare generated cases with the answers of the API server, Kyverno and OPA
	$(BIN)/python -m differential $(ARGS)

soak: cluster-tools release-binaries ## Send 100,000 reviews through kills, restarts and redeploys
	ADMISSION_BINARIES=$(RELEASE) $(BIN)/python -m soak $(ARGS)

advisories: tools ## Check the dependencies against the RustSec database
	$(CARGO) deny --locked --workspace check advisories

tools: ## Install the pinned tools into .tools/
	@$(PYTHON) scripts/tools.py cluster test

cluster-tools:
	@$(PYTHON) scripts/tools.py cluster

# Asking for the examples turns on the tests' features, so `make test` reuses this build.
binaries:
	$(CARGO) build --locked --workspace --bins --examples

# One at a time, as `sam build` does, or each would get the features of the others' dependencies.
release-binaries:
	for it in floor $(notdir $(wildcard functions/*)) admitctl; do \
		$(CARGO) build --locked --release --package=$$it || exit; \
	done
