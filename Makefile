# make        dist/lanai for this machine: static, with the GPU probe inside
# make test   go vet and the tests
# make dist   checksummed releases for linux amd64 and arm64, in dist/release

GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
ARCHES ?= amd64 arm64
HOST_ARCH := $(shell $(GO) env GOHOSTARCH)

# Only the probe needs a C compiler. These are Debian's names for the cross compilers.
CC_$(HOST_ARCH) ?= $(CC)
CC_amd64 ?= x86_64-linux-gnu-gcc
CC_arm64 ?= aarch64-linux-gnu-gcc

# go-nvml wraps NVML's deprecated functions too.
CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

PROBE := sched/gpu/collect/probe
RELEASE := dist/release
COMPLETIONS := dist/completions

# $(call build,ARCH,OUTPUT)
build = CGO_ENABLED=0 GOOS=linux GOARCH=$(1) $(GO) build -trimpath -tags gpuprobe \
	-ldflags '-s -w -X lanai/admin/cli.version=$(VERSION)' -o $(2) .

.PHONY: all test dist clean FORCE
.DELETE_ON_ERROR:

all: dist/lanai

# Go knows what is out of date, so it is always asked.
dist/lanai: $(PROBE)-$(HOST_ARCH) FORCE
	$(call build,$(HOST_ARCH),$@)

$(PROBE)-amd64 $(PROBE)-arm64: $(PROBE)-%: FORCE
	@command -v $(firstword $(CC_$*)) >/dev/null || \
		{ echo "The $* GPU probe needs the C compiler $(CC_$*): install it, or set CC_$*." >&2; exit 1; }
	CGO_ENABLED=1 GOOS=linux GOARCH=$* CC='$(CC_$*)' CGO_CFLAGS='$(CGO_CFLAGS)' $(GO) build -tags nvml \
		-trimpath -buildvcs=false -ldflags '-s -w -extldflags=-Wl,-z,lazy' -o $@ ./sched/gpu/probe

test:
	$(GO) vet ./...
	$(GO) test ./...

dist: $(ARCHES:%=dist/linux-%/lanai) $(COMPLETIONS)
	rm -rf $(RELEASE)
	mkdir -p $(RELEASE)
	set -e; for arch in $(ARCHES); do \
		name=lanai-$(VERSION)-linux-$$arch; \
		mkdir $(RELEASE)/$$name; \
		cp -R dist/linux-$$arch/lanai $(COMPLETIONS) $(wildcard README.md CHANGELOG.md LICENSE docs) $(RELEASE)/$$name; \
		tar -C $(RELEASE) --owner=0 --group=0 -czf $(RELEASE)/$$name.tar.gz $$name; \
		rm -r $(RELEASE)/$$name; \
		cp dist/linux-$$arch/lanai $(RELEASE)/$$name; \
	done
	cd $(RELEASE) && sha256sum lanai-* >SHA256SUMS

dist/linux-%/lanai: $(PROBE)-% FORCE
	$(call build,$*,$@)

$(COMPLETIONS): dist/lanai
	mkdir -p $@
	dist/lanai completion bash >$@/lanai.bash
	dist/lanai completion zsh >$@/_lanai
	dist/lanai completion fish >$@/lanai.fish

clean:
	rm -rf dist $(PROBE)-amd64 $(PROBE)-arm64

# make image          the container image "lanai"
# make cluster-test   the end-to-end suite, against a real Torque in containers
# make cluster-up     that cluster, left running until make cluster-down
.PHONY: image cluster-test cluster-up cluster-down

image:
	docker build -t lanai --build-arg VERSION=$(VERSION) \
		$(foreach arg,GO_IMAGE BASE_IMAGE GOPROXY,$(if $($(arg)),--build-arg '$(arg)=$($(arg))')) .

cluster-test cluster-up cluster-down: cluster-%:
	testdata/cluster/cluster $*

# make bench                  lanai beside its peers; see docs/performance.md
# make bench BENCH=Reaction   only the benchmarks that match
BENCH ?= .
.PHONY: bench

bench: dist/lanai
	cd admin/bench && LANAI_BINARY=$(CURDIR)/dist/lanai $(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x
