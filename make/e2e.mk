# The operator and the chart with real pods. test/e2e/run.sh says how to use a cluster of your own.

E2E := $(CURDIR)/bin/e2e
E2E_IMAGES := $(E2E)/operator.tar $(E2E)/runner.tar
# The dot hides the Go files in the cluster's images from the go command.
E2E_CLUSTER := cd test/e2e && E2E_DIR=$(E2E)/.cluster K8S_TOOLS=$(TOOLS)/cluster ./run.sh
E2E_RUN := $(E2E_CLUSTER) $(E2E_IMAGES) -- $(E2E)/e2e.test -test.v
# More flags for the tests, such as -test.run=Killed.
E2E_FLAGS :=

.PHONY: e2e e2e-needs e2e-programs bench-operator

# Only for what it leaves in the cache.
$(TOOLS)/e2e-npm/done: examples/typescript/package.json
	rm -rf $(@D)
	mkdir -p $(@D)
	cp $< $(@D)
	npm install --prefix $(@D) --cache $(@D)/cache --no-audit --no-fund --no-update-notifier --loglevel=error
	rm -r $(@D)/node_modules
	touch $@

e2e-programs:
	go build -ldflags '$(STRIP)' -o $(E2E)/ ./test/e2e/fixture ./test/e2e/image

# The cluster's network has no route out, so all is built first.
e2e-needs: build probe $(TOOLS)/go-sdk/done e2e-programs $(HELM) $(TOOLS)/e2e-npm/done $(TOOLS)/python/done $(TOOLS)/postgres/done
	go test -c -vet=off -tags e2e -o $(E2E)/ ./test/e2e
	$(E2E)/image operator localhost/stackyard-e2e:operator $(E2E)/operator.tar
	$(E2E)/image runner localhost/stackyard-e2e:runner $(E2E)/runner.tar

e2e: e2e-needs
	$(E2E_RUN) -test.timeout=40m -test.parallel=3 $(E2E_FLAGS)

bench-operator: e2e-needs
	$(E2E_RUN) -test.timeout=0 -test.run='^$$' -test.bench=. -test.benchtime=1x $(E2E_FLAGS)
