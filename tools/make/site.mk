# The site scenario has a genv workstation.
ifeq ($(NAME),site)
scenario: $(CACHE)/genv/.done
endif
