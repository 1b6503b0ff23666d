# Each target installs the system packages that it lacks, or names them where it cannot.

CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
# The binary that goes into packages. Name another to skip the release build.
BINARY ?= $(TARGET)/release/runnel
DEBUG_BINARY ?= $(TARGET)/debug/runnel
SKIP := --skip clusters::kubernetes --skip federation:: --skip lab::systems --skip deployer::hosts_files --skip tosca::a_cluster \
	--skip lab::services --skip lab::offerings --skip lab::dashboard
# What CI has time for.
CORE := lab::contract lab::safety lab::deployer::three_machines
TESTS = lab::$(ONLY)
# The folder of the public corpora, which are not part of the repository.
ifdef CORPUS
override CORPUS := $(abspath $(CORPUS))
export CORPUS
endif

# An end-to-end test waits for other processes about half of the time. More than 16 would run out of connections.
export RUST_TEST_THREADS ?= $(shell cores=$$(nproc); echo $$((cores < 8 ? 2 * cores : 16)))

RUN_PACKAGES := build-essential postgresql ansible-core bubblewrap openssh-server openssh-client python3
TEST_PACKAGES := $(RUN_PACKAGES) curl jq sysbench chromium chromium-driver
LINT_PACKAGES := build-essential shellcheck python3-venv npm

.PHONY: help demo bench test test-corpus test-accessibility test-api fuzz fixtures test-soak test-lab test-lab-core test-lab-services test-lab-dashboard test-offerings test-sign-in test-tempest test-growth test-kubernetes test-federation test-systems test-ansible test-compose test-helm test-upgrade test-package lint lint-chart openapi package $(TARGET)/release/runnel $(TARGET)/debug/runnel

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 20

demo: $(DEBUG_BINARY) ## Run the whole job on a simulated cloud; ARGS=--once exits at the end
	@deploy/check-ansible
	$(DEBUG_BINARY) demo $(ARGS)

test: ## Run every test that needs no lab
	@scripts/require $(TEST_PACKAGES)
	$(CARGO) test --locked --workspace --no-fail-fast

test-corpus: ## Run the tests of other people's public files, which are in CORPUS=DIR
	@test -d "$(CORPUS)" || { echo "name the folder of the public corpora with CORPUS=DIR" >&2; exit 1; }
	@scripts/require $(TEST_PACKAGES)
	$(CARGO) test --locked --workspace --no-fail-fast -- --ignored corpus services::field --skip lab::

test-accessibility: ## Check every view of the dashboard with axe-core
	@scripts/require $(TEST_PACKAGES) npm
	scripts/install-node-tools
	$(CARGO) test --locked --workspace --test e2e -- --ignored dashboard::accessibility

test-api: ## Send generated requests to every route, with Schemathesis
	@scripts/require $(TEST_PACKAGES) python3-venv
	$(CARGO) test --locked --workspace --test e2e -- --ignored --nocapture release::conformance

FUZZ_SECONDS ?= 600
fuzz: ## Fuzz each parser for FUZZ_SECONDS; ONLY=name picks some
	@scripts/require build-essential python3
	cp Cargo.lock fuzz/
	RUSTC_WRAPPER=$(CURDIR)/fuzz/instrument $(CARGO) build --manifest-path fuzz/Cargo.toml --target-dir $(TARGET)/fuzz
	fuzz/run --seconds $(FUZZ_SECONDS) $(TARGET)/fuzz/debug $(TARGET)/fuzz/work $(ONLY)

fixtures: ## Write this version's database dump and OpenAPI documents, which later versions are held to
	@scripts/require $(TEST_PACKAGES)
	$(CARGO) test --locked --workspace --test e2e -- --ignored release::upgrade::write_the_fixtures

test-lab: ## Run the tests on real OpenStack and real guests (root, Debian 12); ONLY=name picks some
	@scripts/require $(TEST_PACKAGES)
	$(CARGO) test --locked --workspace --test e2e --no-run
	tests/lab/with-lab $(CARGO) test --locked --workspace --test e2e -- --ignored --test-threads 1 $(TESTS) $(SKIP) $(if $(CORPUS),,--skip corpus)

test-lab-core: ## Run the part of test-lab that CI has time for
	$(MAKE) test-lab TESTS="$(CORE)"

test-lab-services: ## Run the tests on real Octavia, Designate, Swift, Manila and Barbican; ONLY=octavia picks one
	tests/lab/openstack-lab install --with-services
	$(MAKE) test-lab TESTS=lab::services::$(ONLY) SKIP=

test-lab-dashboard: ## Drive the dashboard on the lab, behind nginx with TLS
	@scripts/require nginx-light
	$(MAKE) test-lab ONLY=dashboard SKIP=

test-offerings: ## Launch the example offerings on the lab, with Slurm and JupyterHub from its package repository
	tests/lab/guest-lab install --examples
	$(MAKE) test-lab ONLY=offerings SKIP=

test-sign-in: ## Sign in and launch in a browser, through a real OpenID Connect provider
	@scripts/require $(TEST_PACKAGES) npm
	$(CARGO) test --locked --workspace --test e2e -- --ignored institution::

test-tempest: $(DEBUG_BINARY) ## Run heat-tempest-plugin against Runnel and against the lab's Heat (root, Debian 12)
	@scripts/require heat-tempest-plugin
	tests/lab/with-lab --without-guests tests/lab/heat/tempest $(abspath $(DEBUG_BINARY))

test-growth: ## Grow, shrink and repair clusters on the lab, which test-lab leaves out for their length
	$(MAKE) test-lab ONLY=deployer::hosts_files SKIP=
	$(MAKE) test-lab ONLY=tosca::a_cluster SKIP=

test-kubernetes: ## Form a Kubernetes cluster on the lab, which test-lab leaves out for its size
	$(MAKE) test-lab ONLY=clusters::kubernetes SKIP=

test-systems: ## Deploy to Debian 13 guests with no Docker and a small MTU, with the newest ansible-core
	tests/lab/guest-lab install --debian-13
	scripts/with-ansible newest $(TARGET)/ansible $(MAKE) test-lab ONLY=systems SKIP=

test-ansible: ## Run the deployer's tests with the oldest supported ansible-core and with the newest; needs micromamba
	@scripts/require $(TEST_PACKAGES)
	scripts/with-ansible oldest $(TARGET)/ansible $(CARGO) test --locked --workspace --test e2e deploying::
	scripts/with-ansible newest $(TARGET)/ansible $(CARGO) test --locked --workspace --test e2e deploying::

test-federation: ## Log in to the lab's Keystone through a real OpenID Connect provider
	@scripts/require libapache2-mod-auth-openidc npm openssl
	$(MAKE) test-lab ONLY=federation:: SKIP=

test-soak: ## Play 500 random sequences of user actions, and 2,000 random edits, under random faults and kills
	@scripts/require $(TEST_PACKAGES)
	RUNNEL_TEST_RUNS=500 $(CARGO) test --locked --release -p runnel --test e2e -- --nocapture model::
	RUNNEL_TEST_RUNS=2000 $(CARGO) test --locked --release -p runnel --test e2e -- --nocapture random_edits

test-compose: $(DEBUG_BINARY) ## Bring docker-compose.yml up in a lab guest, and apply and deploy through it
	tests/lab/with-lab tests/packaging/compose $(DEBUG_BINARY)

test-helm: $(DEBUG_BINARY) ## Install the Helm chart on Kubernetes in a lab guest, and upset it in mid-apply
	@scripts/require curl jq
	tests/lab/guest-lab install --kubernetes
	tests/packaging/helm $(DEBUG_BINARY)

# The first release, 0.1.0.
FROM ?= 0031fda
test-upgrade: $(DEBUG_BINARY) ## Take over live provisions on the lab from the release at the commit FROM
	@scripts/require curl jq
	CARGO=$(CARGO) tests/packaging/build-commit $(FROM) $(TARGET)/earlier
	tests/lab/with-lab tests/packaging/upgrade $(TARGET)/earlier $(DEBUG_BINARY)

test-package: $(DEBUG_BINARY) ## Install the .deb in a lab guest, and run the packaged demo
	tests/packaging/debian $(DEBUG_BINARY)

bench: $(BINARY) ## Take the figures of docs/performance.md on a quiet machine (root, Debian 12); exits 1 on a miss
	@scripts/require $(RUN_PACKAGES)
	missed=0; tests/bench/scale $(BINARY) || missed=1; tests/bench/users $(BINARY) || missed=1; \
	tests/lab/with-lab --without-guests tests/bench/race $(BINARY) || missed=1; exit $$missed

lint: ## Check formatting, and lint the Rust, shell, Python and JavaScript
	@scripts/require $(LINT_PACKAGES)
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	scripts/lint-scripts $(TARGET)/lint-tools
	scripts/lint-dashboard
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

lint-chart: ## Lint the Helm chart; needs helm, or micromamba to fetch it
	scripts/lint-chart

openapi: $(DEBUG_BINARY) ## Write openapi/ anew
	$(DEBUG_BINARY) openapi openapi

package: $(BINARY) ## Build a .deb and a tarball in dist/
	@scripts/require dpkg-dev
	scripts/package $(BINARY) dist

$(TARGET)/debug/runnel:
	@scripts/require $(RUN_PACKAGES)
	$(CARGO) build --locked -p runnel

$(TARGET)/release/runnel:
	@scripts/require build-essential
	$(CARGO) build --locked --release -p runnel
