# What a release holds: an archive for each platform, one image for those of Linux, and checksums.

# Each platform but this machine's compiles the whole engine again.
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# More flags for `go build`. A release has -trimpath, which shares no build cache with other builds.
DIST_FLAGS :=
DIST := dist

.PHONY: dist host-dist test-go-install

dist:
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(DIST_FLAGS) -o bin/platforms/$$platform/stackyard $(LINK_FLAGS) ./cmd/stackyard || exit; \
	done
	mkdir -p $(DIST)
	rm -f $(DIST)/stackyard_*
	go run ./tools/dist $(VERSION) bin/platforms $(DIST) $(PLATFORMS)

# What test/release checks. The go command finds the copy up to date, and does not link again.
host-dist: HOST = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
host-dist:
	mkdir -p bin/platforms/$(HOST) && cp bin/stackyard bin/platforms/$(HOST)/
	$(MAKE) dist PLATFORMS=$(HOST) DIST=bin/host-dist
	echo '$(VERSION)' > bin/host-dist.version

# Checks the binaries that `go install` makes of the last commit. It links the engine twice, so CI leaves it out.
test-go-install:
	$(GO_TEST) -tags goinstall ./test/release -run TestGoInstall
