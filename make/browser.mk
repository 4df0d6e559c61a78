# The browser in which the portal's pages are tested and photographed.

# Set it to test in another build, such as google-chrome.
export CHROMIUM ?= chromium

.PHONY: screenshots
screenshots: toolchains build probe $(TOOLS)/node/done $(TOOLS)/python/done
	$(GO_TEST) ./test/browser -run TestEveryPage -readme $(CURDIR)/docs/images
