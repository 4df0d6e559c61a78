# The browser in which the portal's pages are tested and photographed.

# Set it to test in another build, such as google-chrome.
export CHROMIUM ?= chromium

TEST_NEEDS += browser

.PHONY: browser screenshots
browser:
	@command -v "$(CHROMIUM)" >/dev/null || { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-inter >/dev/null; } || true
	@command -v "$(CHROMIUM)" >/dev/null || \
		{ echo "the tests need Chromium: install it (apt-get install chromium), or set CHROMIUM to its path or to Chrome's" >&2; exit 1; }

screenshots: build browser probe $(TOOLS)/node/done $(TOOLS)/python/done
	$(GO_TEST) ./test/browser -run TestEveryPage -readme $(CURDIR)/docs/images
