# The real genv for its tests. Guests reach no index, so the wheels are fetched here, for the oldest Python of a node.
setup: $(CACHE)/genv/.done
ifeq ($(NAME),genv)
scenario: $(CACHE)/genv/.done
endif

$(CACHE)/genv/.done: tools/make/genv.mk | $(UV)
	rm -rf $(@D)
	$(CACHE)/uv/bin/pip download --quiet --only-binary :all: --python-version 3.8 --dest $(@D)/wheels \
	    genv==1.4.3 'setuptools<80.9' prometheus-client pip
	touch $@
