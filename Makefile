# One set of flags for building, testing and linting. Any other compiles all of Kubernetes again.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X github.com/nacelle-k8s/nacelle/pkg/internal/version.release=$(VERSION)
TOOLS := $(CURDIR)/.tools
WITH_BINARY := NACELLE_TEST_BINARY=$(CURDIR)/bin/nacelle NACELLE_TEST_OPERATOR=$(CURDIR)/bin/nacelle-operator
LAB_TEST := $(WITH_BINARY) PATH="$(TOOLS)/bin:$$PATH" go test -count=1 -p 2 -ldflags='-s -w'

.PHONY: help build image run test lint e2e lab-tools s3-server backups rotation replicas robustness conformance conformance-slice bench release-check clean
.PHONY: generate release cluster-api moves

help: ## List these targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## /{printf "  make %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Write bin/nacelle and bin/nacelle-operator; the first build takes minutes
	go build -ldflags='$(LDFLAGS)' -o bin/ ./cmd/...

generate: ## Write the CRDs, deep copies and API reference from pkg/apis
	test/tools/generate.sh

IMAGE ?= nacelle
ARCH ?= $(shell go env GOHOSTARCH)
# A binary that can't run on this machine stays out of bin/nacelle's way.
IMAGE_BIN = $(if $(filter linux/$(ARCH),$(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)),bin,bin/linux-$(ARCH))

image: ## Build the container image; IMAGE names it, and ARCH is amd64 or arm64
	GOOS=linux GOARCH=$(ARCH) go build -ldflags='$(LDFLAGS)' -o $(IMAGE_BIN)/ ./cmd/...
	docker build --platform linux/$(ARCH) --target prebuilt --build-arg BIN_DIR=$(IMAGE_BIN) --tag $(IMAGE) .

release: ## Write a clusterctl provider repository for IMAGE into dist
	test/install-tool.sh helm
	PATH="$(TOOLS)/bin:$$PATH" deploy/clusterctl/release.sh dist '$(IMAGE)'

run: build ## Start a control plane; ARGS are passed to `nacelle server`
	@exec bin/nacelle server $(ARGS)

test: build ## Run the unit tests, and tests of the real binary; needs only Go
	$(WITH_BINARY) go test -count=1 -vet=off -timeout 30m -ldflags='-s -w' ./...

lint: ## Run gofmt, the tidy check, go vet and golangci-lint
	@unformatted=$$(gofmt -l benchmarks cmd pkg test); [ -z "$$unformatted" ] || { echo "Run gofmt -w on: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet -tags lab,long,conformance,release,bench ./...
	test/tools/generate.sh --check
	test/install-tool.sh golangci-lint
	$(TOOLS)/bin/golangci-lint run

lab-tools:
	test/install-lab.sh
	test/install-tool.sh helm
	test/install-tool.sh docker-compose

s3-server:
	test/install-tool.sh weed

e2e: build lab-tools s3-server ## Run real workers in the lab; needs root on Debian; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab -timeout 45m -run '$(RUN)' ./test/lab ./test/robustness ./test/e2e/... ./pkg/internal/chart

replicas: build lab-tools ## Put three replicas through every fault; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,long -timeout 60m -v -run '$(RUN)' ./test/e2e/replicas

backups: build lab-tools s3-server ## Restore a tenant in place, and a database of a gibibyte
	$(LAB_TEST) -vet=off -tags lab,long -timeout 60m -v -run 'Gibibyte|InPlace' ./test/server ./test/e2e/backups

rotation: build lab-tools ## Rotate every credential under load, and through kills; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,long -timeout 90m -v -run '$(RUN)' ./test/e2e/rotation
	$(LAB_TEST) -vet=off -tags long -timeout 60m -v -run 'TestKill.*EveryPhase' ./test/server

cluster-api: build lab-tools ## Run the operator under the real Cluster API, and with 200 control planes; RUN picks tests
	$(LAB_TEST) -p 1 -vet=off -tags lab,long -timeout 90m -v -run '$(RUN)' -skip '^TestMove' ./test/operator ./test/e2e/operator

moves: build lab-tools ## Move a management cluster and a tenant, and import a kubeadm cluster; RUN picks tests
	$(LAB_TEST) -p 1 -vet=off -tags lab,long -timeout 60m -v -run '$(or $(RUN),^TestMove|^TestImport)' ./test/e2e/operator ./test/e2e/moves

robustness: build lab-tools ## Check clients' history after 200 faults; SEED repeats a run, and RUN=. adds overload
	SEED='$(SEED)' $(LAB_TEST) -vet=off -tags lab,long -timeout 2h -v -run '$(or $(RUN),TestTwoHundredFaults)' ./test/robustness

conformance: build lab-tools ## Run upstream's conformance suite in the lab; FOCUS picks tests
	$(LAB_TEST) -vet=off -tags lab ./test/images
	FOCUS='$(FOCUS)' $(LAB_TEST) -vet=off -tags lab,conformance -timeout 6h -v -run 'TestConformance$$' ./test/conformance

conformance-slice: build lab-tools ## Run the few minutes of it that CI runs
	$(LAB_TEST) -vet=off -tags lab,conformance -timeout 30m -v -run TestConformanceSlice ./test/conformance

bench: build lab-tools ## Measure Nacelle beside stock Kubernetes, into .artifacts/bench; RUN picks sections
	benchmarks/install-kwok.sh
	$(LAB_TEST) -vet=off -tags lab,bench -timeout 3h -v -run '$(RUN)' ./benchmarks

release-check: lab-tools ## Check `go install`, arm64, macOS and the image from source; slow; RUN picks tests
	go test -count=1 -vet=off -ldflags='-s -w' -tags lab,release -timeout 3h -v -run '$(RUN)' ./test/release

clean: ## Remove what the other targets made
	rm -rf bin dist .tools .artifacts
