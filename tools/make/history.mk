# Debian's node_exporter and promtool, for the textfile and the alert rules. Unpacked, so that no service starts.
setup: $(CACHE)/prometheus/.done

# Without apt the tests that need them say that they were left out, or fail in CI. Debian 13 packages promtool apart.
$(CACHE)/prometheus/.done: | $(CACHE)/hosts/tools.done
	rm -rf $(@D) && mkdir -p $(@D)/packages
	if command -v apt-get >/dev/null; then \
	    apt-cache show prometheus-node-exporter >/dev/null 2>&1 || apt-get -qq update; \
	    promtool=$$(apt-cache show promtool 2>/dev/null | grep -q . && echo promtool || echo prometheus); \
	    cd $(@D)/packages && apt-get -qq -o APT::Sandbox::User=root download prometheus-node-exporter $$promtool && \
	    for package in *.deb; do dpkg-deb --extract $$package $(@D) || exit; done && rm -r $(@D)/packages && touch $@; \
	else echo "Not installed, for lack of apt: prometheus-node-exporter prometheus" >&2; fi
