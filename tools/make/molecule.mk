# Molecule scenarios on systemd-nspawn guests. docs/testing.md describes the variables.
.PHONY: images scenario scenarios
IMAGES := $(CACHE)/hosts/images

setup: images

# Without root or Linux there are no images, and the scenarios then say that they were left out.
ifeq ($(shell uname -s)-$(shell id -u),Linux-0)
images: $(IMAGES)/bookworm.done $(IMAGES)/trixie.done
endif

$(CACHE)/hosts/tools.done:
	tools/apt-install mmdebstrap debian-archive-keyring systemd-container openssh-client iproute2
	mkdir -p $(@D) && touch $@

$(IMAGES)/%.done: tests/hosts/build-image | $(CACHE)/hosts/tools.done
	if command -v mmdebstrap >/dev/null; then tests/hosts/build-image $* $(IMAGES)/$* && touch $@; fi

scenario: $(DEV)/.done images
	@python tests/hosts/scenarios.py $(or $(NAME),$(error Give NAME, one of: $(SCENARIOS))) --step="$(STEP)" \
	    --suite="$(SUITE)" --instance="$(INSTANCE)" --playbook="$(PLAYBOOK)" --args="$(ARGS)"

scenarios: setup
	@python tests/hosts/scenarios.py $(filter-out vm,$(SCENARIOS))
