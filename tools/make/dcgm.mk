# Stand-in packages for the role dcgm, which the scenario container_toolkit installs.
DCGM_STANDINS := extensions/molecule/container_toolkit/dcgm

ifeq ($(shell uname -s)-$(shell id -u),Linux-0)
toolkit-setup: $(CACHE)/dcgm/.done
endif

$(CACHE)/dcgm/.done: $(DCGM_STANDINS)/build-repository $(DCGM_STANDINS)/standin | $(CACHE)/toolkit/repository.done
	if command -v rpmbuild >/dev/null; then $< $(@D)/repository && touch $@; fi
