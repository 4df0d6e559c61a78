# What a release holds: an archive for each platform, one image for those of Linux, and checksums.

# Each platform but this machine's compiles the whole engine again.
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# The nearest tag, or else the commit.
VERSION = $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-$$(git describe --always --dirty --exclude '*' 2>/dev/null || echo unknown))
# More flags for `go build`. A release has -trimpath, which shares no build cache with other builds.
DIST_FLAGS :=
DIST := dist

TEST_NEEDS += host-dist

.PHONY: dist host-dist test-go-install

dist:
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(DIST_FLAGS) -o bin/platforms/$$platform/stackyard \
			-ldflags '$(STRIP) -X github.com/stackyard-dev/stackyard/internal/cli.releaseVersion=$(VERSION)' ./cmd/stackyard || exit; \
	done
	mkdir -p $(DIST)
	rm -f $(DIST)/stackyard_*
	go run ./tools/dist $(VERSION) bin/platforms $(DIST) $(PLATFORMS)

host-dist:
	$(MAKE) dist PLATFORMS=$$(go env GOHOSTOS)/$$(go env GOHOSTARCH) VERSION=v0.0.0-test DIST=bin/host-dist

# Checks the binaries that `go install` makes of the last commit. It links the engine twice, so CI leaves it out.
test-go-install:
	$(GO_TEST) -tags goinstall ./test/release -run TestGoInstall
