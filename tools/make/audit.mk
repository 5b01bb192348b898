# The audit's page is tested in the system's Chromium, which playwright drives.
setup: $(CACHE)/chromium.done

$(CACHE)/chromium.done:
	tools/apt-install chromium fonts-dejavu-core
	mkdir -p $(@D) && touch $@
