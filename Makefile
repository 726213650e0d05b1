SHELL := bash
MODULES := . examples cmd/dialfence-vet test/interop test/clients test/proxybench
FUZZTIME ?= 30s
IMAGE ?= ntn-controller:dev
IMAGE_FILE ?= bin/ntn-controller-image.tar
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The linter caches findings with their absolute paths, so checkouts must not share a cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

# $(call each,COMMAND) runs COMMAND in each module, and fails if it failed in any.
each = failed=0; for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(1)) || failed=1; done; exit $$failed

.PHONY: help demo test build image release vulncheck lint vet vet-examples generate check-generated fuzz bench api-check api-baseline

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

demo: ## fetch a satellite and push it to a simulated gNB, and watch other targets be refused; needs only Go
	@echo "The demo holds a Kubernetes API server, so its first compile takes a few minutes."
	@cd examples && go run ./demo

test: ## install the servers that tests need into .tools, and test every module
	@.ci/setup.sh servers helm goreleaser
	@. .tools/servers.env; .ci/test.sh

build: ## build static binaries of the command, the controller and the simulator into bin
	CGO_ENABLED=0 go build -o bin/ ./cmd/dialfence
	cd examples && CGO_ENABLED=0 go build -o ../bin/ ./ntn-controller ./gnb-sim

image: ## build the controller's OCI image IMAGE into IMAGE_FILE, without Docker; GOARCH picks the platform
	cd examples && CGO_ENABLED=0 GOOS=linux go build -ldflags=-s -o ../bin/linux/ ./ntn-controller
	cd examples && GOOS= GOARCH= go run ./internal/mkimage -name $(IMAGE) -o $(abspath $(IMAGE_FILE)) ../bin/linux/ntn-controller

release: ## build the binaries, the image and the chart of VERSION into dist, without Docker; publishes nothing
	@.ci/setup.sh goreleaser helm
	@GOFLAGS="$$(go env GOFLAGS) -trimpath" .ci/release.sh

vulncheck: ## run govulncheck on the library and both commands; needs the network
	@.ci/setup.sh govulncheck
	govulncheck ./...
	govulncheck -C cmd/dialfence-vet ./...

lint: ## run golangci-lint, on tests too, and actionlint
	@.ci/setup.sh golangci-lint actionlint
	@actionlint
	@$(call each,golangci-lint run --allow-serial-runners ./...)

vet: ## compile and vet every module
	@$(call each,go build -o /dev/null ./... && go vet ./...)

vet-examples: ## run dialfence-vet on the examples, and on a copy without its guard
	@.ci/vet-examples.sh

generate: ## write the generated code, manifests and pages, and tidy each go.mod
	@.ci/setup.sh controller-gen helm
	@deploy/generate.sh
	@$(call each,go generate ./... && go mod tidy)

check-generated: generate ## fail if generate changes what is committed
	@changed=$$(git status --porcelain); if [ -n "$$changed" ]; then echo "$$changed"; git --no-pager diff; echo "run make generate, and commit the result"; exit 1; fi

fuzz: ## run every fuzz target for FUZZTIME, a time (30s) or a count (2000x)
	@.ci/fuzz.sh $(FUZZTIME) $(MODULES)

bench: ## measure the library beside its peers, and print the ratios
	@cd test/interop && go run ./bench
	@cd test/proxybench && go run .

api-check: ## compare the exported API with the baseline in .ci
	@.ci/setup.sh apidiff
	@.ci/api.sh check

api-baseline: ## record the exported API as the baseline
	@.ci/setup.sh apidiff
	@.ci/api.sh write
