# What the container_toolkit tests need: Debian's containerd and Docker, and a repository of stand-in packages.
TOOLKIT := $(CACHE)/toolkit
TOOLKIT_SCENARIO := extensions/molecule/container_toolkit
.PHONY: toolkit-setup

setup: toolkit-setup
ifeq ($(NAME),container_toolkit)
scenario: toolkit-setup
endif

ifeq ($(shell uname -s)-$(shell id -u),Linux-0)
toolkit-setup: $(TOOLKIT)/bookworm.done $(TOOLKIT)/trixie.done $(TOOLKIT)/repository.done
endif

$(TOOLKIT)/bookworm.done $(TOOLKIT)/trixie.done: $(TOOLKIT)/%.done: $(TOOLKIT_SCENARIO)/unpack-runtimes | images
	if test -d $(IMAGES)/$*; then $< $(IMAGES)/$* $(TOOLKIT)/$* && touch $@; fi

$(TOOLKIT)/repository.done: $(wildcard $(TOOLKIT_SCENARIO)/standins/*)
	tools/apt-install apt-utils createrepo-c gpg gpg-agent rpm
	if command -v rpmbuild >/dev/null; then \
	    $(TOOLKIT_SCENARIO)/standins/build-repository $(TOOLKIT)/repository && touch $@; \
	fi
