# Terraform's real providers, and Pulumi's plugin that runs them, for the tests of examples/catalog.

# The plugin and the providers have the versions that the example names.
BRIDGE_VERSION := 1.1.2
TERRAFORM := $(TOOLS)/terraform
BRIDGE := $(TERRAFORM)/pulumi-resource-terraform-provider

TEST_BUILDS += $(BRIDGE)
TEST_FETCHES += $(TERRAFORM)/postgresql $(TERRAFORM)/random $(TERRAFORM)/local

$(TERRAFORM)/postgresql: PROVIDER := cyrilgdn/postgresql/1.26.0
$(TERRAFORM)/random: PROVIDER := hashicorp/random/3.9.0
$(TERRAFORM)/local: PROVIDER := hashicorp/local/2.9.0
$(TERRAFORM)/aws: PROVIDER := hashicorp/aws/6.46.0

# It shares an older Pulumi with the Java plugin, so it comes after that and reuses what was compiled.
$(BRIDGE): tools/hosts/go.mod | $(TOOLS)/bin/pulumi-language-java
	go build -C tools/hosts -o $@ -ldflags '$(STRIP) -X github.com/pulumi/pulumi-terraform-bridge/v3/dynamic/version.version=v$(BRIDGE_VERSION)' \
		github.com/pulumi/pulumi-terraform-bridge/v3/dynamic

# The plugin downloads no provider that its cache has, under the default registry's name.
$(addprefix $(TERRAFORM)/,postgresql random local aws): make/terraform.mk
	$(NEED_MICROMAMBA)
	rm -rf $@
	$(CONDA_INSTALL) $@ terraform-provider-$(@F)=$(notdir $(PROVIDER))
	cached=$(TERRAFORM)/cache/registry.opentofu.org/$(PROVIDER) && rm -rf $$cached && mkdir -p $$cached && \
		ln -s "$$(dirname "$$(find $@ -type f -path '*/$(notdir $(PROVIDER))/*' -name 'terraform-provider-$(@F)*')")" $$cached/
	touch $@

$(TOOLS)/moto/done: tools/python/moto.txt
	python3 -m venv $(@D)
	$(PIP_INSTALL) -r $<
	touch $@

.PHONY: e2e-aws
e2e-aws: test-needs $(TERRAFORM)/aws $(TOOLS)/moto/done
	$(GO_TEST) -tags aws ./test/example -run AWS
