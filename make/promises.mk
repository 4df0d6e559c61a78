# What later versions must keep. test/promises/README.md says more.

.PHONY: promises stored-home

promises: test-needs
	$(GO_TEST) ./test/promises -run TestSurface -record

# The name of the home folder to record, which is best the version that makes it.
HOME_NAME = $(VERSION)

stored-home: test-needs
	$(GO_TEST) ./test/promises -run TestStoredHomes -record-home '$(HOME_NAME)'
