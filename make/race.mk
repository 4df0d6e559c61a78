# The tests under the race detector. It compiles the engine again and slows it severalfold, so CI leaves it out.

# Most races would be in the binary, whose output and exit status a test may never see. So reports go to files.
RACES := $(CURDIR)/bin/races
RACE_TESTS := ./...
# One is harmless: Pulumi's engine means to send on a channel that it may have closed, and recovers.
HARMLESS_RACE := tryCloseEventChan
# Prints the other reports, and fails if there are any.
OUR_RACES := BEGIN { RS = "==================\n" } /DATA RACE/ && !/$(HARMLESS_RACE)/ { print; found = 1 } END { exit found }

.PHONY: test-race
test-race: test-needs
	CGO_ENABLED=1 go build -race $(LINK_FLAGS) -o bin/stackyard ./cmd/stackyard
	rm -rf $(RACES) && mkdir $(RACES)
	CGO_ENABLED=1 GORACE='log_path=$(RACES)/report atexit_sleep_ms=0 exitcode=0' $(GO_TEST) -race -timeout 3h $(RACE_TESTS); status=$$?; \
		$(MAKE) --no-print-directory build && find $(RACES) -type f -exec awk '$(OUR_RACES)' {} + && exit $$status
