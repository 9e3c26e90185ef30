# Building, testing and linting all use these flags. With different flags, Go would compile all of Kubernetes again.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

# KUBERNETES picks the minor version to build and test. Each one other than go.mod's has a module file and a build tag.
DEFAULT_KUBERNETES := $(shell sed -n 's|^[[:space:]]*k8s.io/kubernetes v\(1\.[0-9]*\).*|\1|p' go.mod)
KUBERNETES := $(DEFAULT_KUBERNETES)
OTHER_MINORS := $(basename $(notdir $(wildcard kubernetes/*.mod)))
BIN := bin
ifneq ($(KUBERNETES),$(DEFAULT_KUBERNETES))
MODFILE := $(CURDIR)/kubernetes/$(KUBERNETES).mod
ifeq ($(wildcard $(MODFILE)),)
$(error KUBERNETES must be one of $(sort $(DEFAULT_KUBERNETES) $(OTHER_MINORS)), not $(KUBERNETES))
endif
MINOR_TAG := kubernetes$(KUBERNETES)
BIN := bin/$(KUBERNETES)
GOFLAGS += '-modfile=$(MODFILE)' -tags=$(MINOR_TAG)
TOOLCHAIN := $(shell sed -n 's/^toolchain //p' '$(MODFILE)')
ifneq ($(TOOLCHAIN),)
export GOTOOLCHAIN := $(TOOLCHAIN)
endif
endif

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X github.com/nacelle-k8s/nacelle/pkg/internal/base/version.release=$(VERSION)
TOOLS := $(CURDIR)/.tools
WITH_BINARY := NACELLE_TEST_BINARY=$(CURDIR)/$(BIN)/nacelle NACELLE_TEST_OPERATOR=$(CURDIR)/$(BIN)/nacelle-operator
LAB_TEST := $(WITH_BINARY) PATH="$(TOOLS)/bin:$$PATH" go test -count=1 -p 2 -ldflags='-s -w'

.PHONY: help build image run test lint e2e lab-tools s3-server traefik backups rotation replicas robustness conformance conformance-slice bench release-check clean
.PHONY: test-untuned generate release cluster-api moves race memory soak machines minors bump-kubernetes upgrades conformance-older
.PHONY: build-minors bench-minors addons network-policy fleet

help: ## List these targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## /{printf "  make %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Write bin/nacelle and bin/nacelle-operator, or with KUBERNETES=1.N into bin/1.N; the first build takes minutes
	go build -ldflags='$(LDFLAGS)' -o $(BIN)/ ./cmd/...

generate: build ## Write the CRDs, deep copies and the reference pages of the manual
	test/tools/generate.sh
	NACELLE_TEST_UPDATE=1 $(WITH_BINARY) go test -count=1 -vet=off -ldflags='-s -w' -run 'Reference' \
		./pkg/cli ./test/manual ./pkg/internal/shared/upstreamflags

minors: ## Derive the module files of the other minor versions of Kubernetes; run it after every change to go.mod
	test/tools/minors.sh derive

bump-kubernetes: ## Move a minor version of Kubernetes to the release VERSION, or add it, and list what is left to do
	test/tools/minors.sh bump '$(VERSION)'

IMAGE ?= nacelle
ARCH ?= $(shell go env GOHOSTARCH)
# A binary for another platform goes into its own folder, so that it doesn't replace bin/nacelle.
IMAGE_BIN = $(if $(filter linux/$(ARCH),$(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)),$(BIN),$(BIN)/linux-$(ARCH))

image: ## Build the container image; IMAGE names it, and ARCH is amd64 or arm64
	GOOS=linux GOARCH=$(ARCH) go build -ldflags='$(LDFLAGS)' -o $(IMAGE_BIN)/ ./cmd/...
	docker build --platform linux/$(ARCH) --target prebuilt --build-arg BIN_DIR=$(IMAGE_BIN) --tag $(IMAGE) .

release: ## Write a clusterctl provider repository for IMAGE into dist
	test/install-tool.sh helm
	PATH="$(TOOLS)/bin:$$PATH" deploy/clusterctl/release.sh dist '$(IMAGE)'

run: build ## Start a control plane; ARGS are passed to `nacelle server`
	@exec $(BIN)/nacelle server $(ARGS)

# Tests of the real binary spend much of their time waiting for it, so more of them run at once than there are cores.
SERVER_TEST := $(WITH_BINARY) go test -count=1 -vet=off -parallel $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN)))) -timeout 30m -ldflags='-s -w'

test: build ## Run the unit tests, and tests of the real binary; needs only Go
	$(SERVER_TEST) ./...

# test-untuned leaves out the tests that measure the savings, and those whose subject doesn't depend on them.
# A new test runs in it unless it is listed here.
UNTUNED_SKIP := Savings.* .*LikeStock
# Errors on the command line, and settings.
UNTUNED_SKIP += BadInput.* CommandsWithoutAServer JoinRefusals Refusals FlagOutranksVariableOutranksFile
UNTUNED_SKIP += ReservedFlagsAcceptNacellesOwnValues
# Backup files and the data directory.
UNTUNED_SKIP += Snapshots KilledRestore.* RestoreKeepsUpstreamFlags BackupsOfTheFirstRelease ImportKubeadm
UNTUNED_SKIP += DamagedData.* EtcdBehindALink UpgradeFromFormat1
# The sidecar's certificates, and its recovery from kills. TestRotatingInOneProcess still covers every rotation.
UNTUNED_SKIP += OwnCAAtTheFirstStart AnIntermediateWithoutItsRoot ServingCertificateCoversEveryName .*RSAKey.*
UNTUNED_SKIP += KillAtEveryPhase.* TheEncryptionKeyOutlasts.*
# The admin's commands through the API. TestRevokingKubeconfigs still runs, because it ends watches.
UNTUNED_SKIP += .*FromAfar.*
# Bug reports, and copies of a backup. One rehearsal still runs, because a copy takes the setting from its server.
UNTUNED_SKIP += Report TheVerificationOf.* ARehearsalFails.* ARehearsalNames.*
SPACE := $(subst ,, )

test-untuned: build ## Run the server's tests of behaviour with --tuning=false; RUN picks tests
	NACELLE_TEST_TUNING=false $(SERVER_TEST) -run '$(RUN)' -skip '^Test($(subst $(SPACE),|,$(UNTUNED_SKIP)))$$' ./test/server

race: ## Run the unit tests and test/server under the race detector; needs gcc, and compiles everything again
	test/race.sh '$(RUN)'

# golangci-lint caches its findings with absolute paths. In a cache shared with another checkout, they would name that
# checkout's files, and match none of the exclusions here.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/golangci-lint-cache
lint: ## Run gofmt, the tidy check, go vet and golangci-lint
	@unformatted=$$(gofmt -l benchmarks cmd pkg test); [ -z "$$unformatted" ] || { echo "Run gofmt -w on: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet -tags lab,long,conformance,release,bench,machines,$(MINOR_TAG) ./...
	test/tools/generate.sh --check
	test/install-tool.sh golangci-lint
	$(TOOLS)/bin/golangci-lint run

lab-tools:
	test/install-lab.sh
	test/install-containerd.sh
	test/install-tool.sh helm
	test/install-tool.sh docker-compose

s3-server:
	test/install-tool.sh weed

traefik:
	test/install-tool.sh traefik

e2e: build lab-tools s3-server traefik ## Run real workers in the lab; needs root on Debian; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,$(MINOR_TAG) -timeout 45m -run '$(RUN)' ./test/lab ./test/robustness ./test/e2e/... ./test/upstream ./pkg/internal/operator/chart

replicas: build lab-tools ## Test three replicas under every kind of fault; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 60m -v -run '$(RUN)' ./test/e2e/replicas

backups: build lab-tools s3-server ## Restore a tenant in place, and a database of a gibibyte
	$(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 60m -v -run 'Gibibyte|InPlace|StalledBackup' ./test/server ./test/e2e/backups

rotation: build lab-tools ## Rotate every credential under load, and while killing the server; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 90m -v -run '$(RUN)' ./test/e2e/rotation
	$(LAB_TEST) -vet=off -tags long,$(MINOR_TAG) -timeout 60m -v -run 'TestKill.*EveryPhase' ./test/server

addons: build lab-tools ## Run applications on the add-ons, also with only a private registry; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 90m -v -run '$(RUN)' ./test/e2e/addons

cluster-api: build lab-tools ## Run the operator under the real Cluster API, and with 200 control planes; RUN picks tests
	$(LAB_TEST) -p 1 -vet=off -tags lab,long,$(MINOR_TAG) -timeout 90m -v -run '$(RUN)' -skip '^TestMove' ./test/operator ./test/e2e/operator

moves: build lab-tools ## Move a management cluster and a tenant, and import a kubeadm cluster; RUN picks tests
	test/install-tool.sh kubeadm
	$(LAB_TEST) -p 1 -vet=off -tags lab,long,$(MINOR_TAG) -timeout 60m -v -run '$(or $(RUN),^TestMove|^TestImport)' \
		./test/e2e/operator ./test/e2e/moves ./test/server

WITH_MINORS := NACELLE_TEST_MINORS='$(CURDIR)/bin$(subst $(SPACE),,$(OTHER_MINORS:%=:$(CURDIR)/bin/%))'

build-minors:
	$(foreach minor,$(DEFAULT_KUBERNETES) $(OTHER_MINORS),$(MAKE) build KUBERNETES=$(minor) &&) true

upgrades: build-minors lab-tools ## Upgrade tenants and workers through every minor version, and from the last release; RUN picks tests
	$(WITH_MINORS) $(LAB_TEST) -p 1 -vet=off -tags lab,long,$(MINOR_TAG) -timeout 2h -v -run '$(RUN)' ./test/e2e/upgrades ./test/e2e/released
	$(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 1h -v -run '$(or $(RUN),TestUpgradeNodes)' ./test/e2e/worker

fleet: build-minors lab-tools s3-server ## Run many tenants as a fleet, and upgrade 12 of them by a rollout; RUN picks tests
	$(WITH_MINORS) $(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 2h -v -run '$(RUN)' ./test/e2e/fleet

machines: build lab-tools ## Boot virtual machines under QEMU, by cloud-init and by Cluster API; run it alone; RUN picks tests
	test/install-lab.sh machines
	$(LAB_TEST) -p 1 -vet=off -tags lab,long,machines,conformance,$(MINOR_TAG) -timeout 2h -v -run '$(or $(RUN),^TestVirtualMachine)' \
		./test/e2e/machines ./test/e2e/operator ./test/conformance

robustness: build lab-tools ## Check clients' history after 200 faults and 100,000 writes; SEED repeats a run, and RUN=. adds overload
	SEED='$(SEED)' $(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 2h -v -run '$(or $(RUN),TestTwoHundredFaults)' ./test/robustness

memory: build lab-tools ## Check that large objects and many watches don't exhaust a 1 GiB limit; RUN picks tests
	$(LAB_TEST) -vet=off -tags lab,long,$(MINOR_TAG) -timeout 1h -v -run '$(or $(RUN),TestMemory)' ./test/robustness

soak: build lab-tools ## Keep a full tenant under mixed load for an hour, or for DURATION, and check that its memory levels off
	DURATION='$(or $(DURATION),1h)' $(LAB_TEST) -vet=off -tags lab,$(MINOR_TAG) -timeout 0 -v -run TestSoak ./test/robustness

conformance: build lab-tools ## Run upstream's conformance suite in the lab; FOCUS picks tests
	$(LAB_TEST) -vet=off -tags lab,$(MINOR_TAG) ./test/images
	FOCUS='$(FOCUS)' $(LAB_TEST) -vet=off -tags lab,conformance,$(MINOR_TAG) -timeout 6h -v -run 'TestConformance$$' ./test/conformance

conformance-older: build lab-tools ## Run the conformance tests that apply to a server at --kubernetes-version 1.34; FOCUS picks tests
	test/install-tool.sh kubeadm
	FOCUS='$(FOCUS)' $(LAB_TEST) -vet=off -tags lab,conformance,$(MINOR_TAG) -timeout 6h -v -run OfAnOlderVersion ./test/conformance

network-policy: build lab-tools ## Run upstream's end-to-end tests of NetworkPolicy in the lab; FOCUS picks tests
	FOCUS='$(FOCUS)' $(LAB_TEST) -vet=off -tags lab,conformance,$(MINOR_TAG) -timeout 6h -v -run TestNetworkPolicy ./test/conformance

conformance-slice: build lab-tools ## Run the few minutes of conformance tests that CI runs
	$(LAB_TEST) -vet=off -tags lab,conformance,$(MINOR_TAG) -timeout 30m -v -run TestConformanceSlice ./test/conformance

bench: build lab-tools ## Compare Nacelle with stock Kubernetes, and write the results to .artifacts/bench; RUN picks sections
	benchmarks/install-kwok.sh
	$(LAB_TEST) -vet=off -tags lab,bench,$(MINOR_TAG) -timeout 5h -v -run '$(RUN)' -skip TestMinors ./benchmarks

bench-minors: build-minors lab-tools ## Measure the start and the idle memory with each minor version of Kubernetes
	$(WITH_MINORS) $(LAB_TEST) -vet=off -tags lab,bench,$(MINOR_TAG) -timeout 1h -v -run TestMinors ./benchmarks

release-check: lab-tools ## Check `go install`, arm64, macOS and the image from source; slow; RUN picks tests
	go test -count=1 -vet=off -ldflags='-s -w' -tags lab,release,$(MINOR_TAG) -timeout 3h -v -run '$(RUN)' ./test/release

clean: ## Remove what the other targets made
	rm -rf bin dist .tools .artifacts
