# `make help` lists the targets. Modules, commands and charts are found by looking, so a new service needs no change here.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

# Every target compiles with the same flags, so all share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) $(filter-out $(GOFLAGS),-trimpath -buildvcs=false)
# With -trimpath, a shared cache would give this checkout the findings of another, under that one's paths.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/.cache/golangci-lint

## MODULES: narrows build, test, lint, generate and tidy to some folders, such as "services/nova charts/shoal"
MODULES ?=
## ARGS: further arguments for test, e2e, demo, bench and push, such as "-run TestUpgrade -v"
ARGS ?=
## VERSION: of the binaries, images and charts; by default it follows from the latest git tag
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.1.0)
## REGISTRY: where push puts the images, and where the packaged charts look for them
REGISTRY ?=
## PLATFORMS: of the images
PLATFORMS ?= linux/amd64,linux/arm64
## TOOL_PLATFORMS: of kubectl-shoal and shoal-push
TOOL_PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64

modules = $(filter-out charts/%,$(or $(MODULES),$(shell sed -n 's|^[[:space:]]*\./||p' go.work)))
packages = $(patsubst %,./%/...,$(modules:/=))
workspace = go run ./tools/workspace/cmd/workspace
release = go run ./tools/release/cmd/release -version=$(VERSION) -registry=$(REGISTRY)

# The path of a pinned program, which is fetched or built on first use.
program = $(or $(shell go run ./tools/devcluster/cmd/program-path $(1)),$(error can't get $(1)))
CONTROLLER_GEN ?= $(call program,controller-gen)

.PHONY: help demo test build lint vulncheck generate tidy e2e bench charts images push dist clean

help: ## List the targets and variables
	@awk -F':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile
	@echo
	@awk '/^## / { name = $$2; sub(/:/, "=", name); $$1 = $$2 = ""; printf "  %-16s %s\n", name, $$0 }' Makefile

demo: ## Watch a rollout on the embedded cluster
	@go run ./tools/demo $(ARGS)

test: ## Run the unit and embedded-cluster tests
	go test -count=1 -timeout=30m $(packages) $(ARGS)

build: ## Build bin/<command> for every command
	go build -ldflags='-X shoal.dev/shared/kit.Version=$(VERSION)' -o bin/ $(packages)

lint: ## Check the code, charts, workflows, go.mod files and generated files
	$(workspace) -controller-gen=$(CONTROLLER_GEN) check $(MODULES)
	$(release) -helm=$(call program,helm) lint $(MODULES)
	$(if $(MODULES),,$(call program,actionlint))
	$(if $(modules),$(call program,golangci-lint) run $(packages))

vulncheck: ## Look for known vulnerabilities in the code that we call
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(packages)

generate: ## Write the deep copies, and the charts' CRDs, shared values and schemas
	$(workspace) -controller-gen=$(CONTROLLER_GEN) generate $(MODULES)

tidy: ## Tidy every go.mod, and keep one version of each dependency
	$(workspace) tidy $(MODULES)

e2e: ## Run the tests on a kind cluster (needs Docker)
	go test -tags=kind -failfast -count=1 -timeout=60m -v ./e2e/kind $(ARGS)

bench: ## Measure time, API requests and memory on the embedded cluster
	@go run ./tools/bench/cmd/bench $(ARGS)

charts: ## Package the charts as dist/charts/<name>-<version>.tgz
	$(release) charts

images: ## Build the images into dist/images, with no daemon
	$(release) -platforms=$(PLATFORMS) images

push: ## Build the images and charts for REGISTRY, and push the images there
	$(if $(REGISTRY),,$(error say where to: make push REGISTRY=registry.example.com/shoal))
	$(MAKE) images charts
	go run ./tools/release/cmd/shoal-push $(ARGS) $(REGISTRY) dist/images/*.tar

dist: ## Put all the files of a release in dist/
	$(release) -platforms=$(PLATFORMS) -tool-platforms=$(TOOL_PLATFORMS) dist

clean: ## Remove bin/ and dist/
	rm -rf bin dist
