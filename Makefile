SHELL := bash
MODULES := . internal/interop examples
FUZZTIME ?= 30s
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The linter caches findings with their absolute paths, so checkouts must not share a cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

# $(call each,COMMAND) runs COMMAND in every module, and fails if it failed in any.
each = failed=0; for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(1)) || failed=1; done; exit $$failed

.PHONY: help demo test build lint vet generate check-generated fuzz bench api-check api-baseline

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

demo: ## push to a simulated gNB, and watch four other targets be refused; needs only Go
	@echo "The demo holds a Kubernetes API server, so its first compile takes a few minutes."
	@cd examples && go run ./demo

test: ## install kube-apiserver, etcd and nginx into .tools, and test every module with -race
	@.ci/setup.sh servers
	@. .tools/servers.env; $(call each,go test -race -timeout 40m ./...)

build: ## build static binaries of the controller and the simulator into bin
	cd examples && CGO_ENABLED=0 go build -o ../bin/ ./ntn-controller ./gnb-sim

lint: ## run golangci-lint, on tests too
	@.ci/setup.sh golangci-lint
	@$(call each,golangci-lint run --allow-serial-runners ./...)

vet: ## compile and vet every module
	@$(call each,go build ./... && go vet ./...)

generate: ## write the generated code, manifests and pages, and tidy each go.mod
	@.ci/setup.sh controller-gen
	@$(call each,go generate ./... && go mod tidy)

check-generated: generate ## fail if generate changes what is committed
	@changed=$$(git status --porcelain); if [ -n "$$changed" ]; then echo "$$changed"; git --no-pager diff; echo "run make generate, and commit the result"; exit 1; fi

fuzz: ## run every fuzz target for FUZZTIME, a time (30s) or a count (2000x)
	@.ci/fuzz.sh $(FUZZTIME) $(MODULES)

bench: ## measure the library beside its peers, and print the ratios
	@cd internal/interop && go run ./bench

api-check: ## compare the exported API with the baseline in .ci
	@.ci/setup.sh apidiff
	@.ci/api.sh check

api-baseline: ## record the exported API as the baseline
	@.ci/setup.sh apidiff
	@.ci/api.sh write
