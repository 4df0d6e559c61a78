# Real servers for the state backends' tests, from conda-forge.

MICROMAMBA ?= micromamba
postgres_PACKAGE := postgresql=18
seaweedfs_PACKAGE := seaweedfs=4.18
STATE_SERVERS := $(TOOLS)/postgres/done $(TOOLS)/seaweedfs/done

TEST_NEEDS += state-servers

.PHONY: state-servers
state-servers: $(STATE_SERVERS)

$(STATE_SERVERS): $(TOOLS)/%/done:
	@command -v $(MICROMAMBA) >/dev/null || { echo "the tests need micromamba, to install $($*_PACKAGE)" >&2; exit 1; }
	rm -rf $(@D)
	$(MICROMAMBA) create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge $($*_PACKAGE)
	touch $@
