# What the tests share: Pulumi's own CLI and language plugins, a test provider, and the language SDKs.
# Tests reach no registry, so each SDK is also left in a cache that installs can use offline.

ENGINE_VERSION = $$(go list -C tools/pulumi -m -f '{{.Version}}' github.com/pulumi/pulumi/pkg/v3)
NPM_INSTALL = npm install --prefix $(@D) --cache $(TOOLS)/npm-cache --no-audit --no-fund --no-update-notifier --loglevel=error
# Python compiles the few modules that are used when they are first imported.
PIP_INSTALL = $(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile

TEST_BUILDS += $(TOOLS)/bin/pulumi $(TOOLS)/bin/pulumi-language-java probe $(TOOLS)/go-sdk/done
TEST_FETCHES += $(TOOLS)/node/done $(TOOLS)/python/done

# The YAML plugin is built with the CLI.
$(TOOLS)/bin/pulumi: tools/pulumi/go.mod
	go build -C tools/pulumi -o $(@D)/ \
		-ldflags "$(STRIP) -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(ENGINE_VERSION)" tool

$(TOOLS)/bin/pulumi-language-java: tools/hosts/go.mod
	go build -C tools/hosts -ldflags '$(STRIP)' -o $@ github.com/pulumi/pulumi-java/pkg/cmd/pulumi-language-java

.PHONY: probe
probe:
	go build -ldflags '$(STRIP)' -o $(TOOLS)/plugins/pulumi-resource-probe ./internal/testkit/probe

$(TOOLS)/go-sdk/done: examples/go/go.mod
	go -C examples/go mod download
	go build -C examples/go -o /dev/null .
	mkdir -p $(@D) && touch $@

$(TOOLS)/node/done: tools/node/package.json
	rm -rf $(@D) && mkdir -p $(@D)
	cp $< $(@D)
	$(NPM_INSTALL)
	touch $@

$(TOOLS)/python/done: tools/python/requirements.txt tools/python/sdk.txt
	python3 -m venv $(@D)
	$(PIP_INSTALL) -r tools/python/requirements.txt -r tools/python/sdk.txt
	$(@D)/bin/pip download --quiet --disable-pip-version-check --dest $(TOOLS)/wheels -r tools/python/sdk.txt
	touch $@

TEST_FETCHES += $(TOOLS)/maven/done

$(TOOLS)/maven/done: test/cli/testdata/java/pom.xml
	rm -rf $(TOOLS)/java && mkdir -p $(@D) && cp -R $(<D) $(TOOLS)/java
	mvn --batch-mode --quiet --file $(TOOLS)/java -Dmaven.repo.local=$(@D) compile exec:help dependency:resolve >/dev/null
	touch $@

TEST_FETCHES += $(TOOLS)/node-sdk/done

# What an SDK from Pulumi's Node.js generator depends on. It is installed only to fill the cache.
$(TOOLS)/node-sdk/done: make/tools.mk
	rm -rf $(@D) && mkdir -p $(@D)
	$(NPM_INSTALL) @pulumi/pulumi@^3.269.0 @types/node@^20 typescript@^4.7.0
	touch $@
