# `make install`, `make install-static` and `make uninstall`, with PREFIX and DESTDIR; `make deb`.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
# A private prefix writes nothing outside itself.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system
CONFDIR = $(SYSCONFDIR)/hooklag
DATADIR = $(PREFIX)/share/hooklag
DOCDIR = $(PREFIX)/share/doc/hooklag
MAN_PAGE = $(PREFIX)/share/man/man1/hooklag.1
COMPLETION = $(PREFIX)/share/bash-completion/completions/hooklag
SYSUSERS = $(PREFIX)/lib/sysusers.d/hooklag.conf
SERVICES := hooklag.service hooklag-export.service
DEB_STAGE ?= $(BUILD)/deb
DEB_OUTPUT ?= $(BUILD)

FILL_IN = sed -i $(foreach name,VERSION BINDIR CONFDIR DATADIR DOCDIR,-e 's|@$(name)@|$($(name))|g')
INSTALL_DATA = install -D -m 644

.PHONY: install install-static uninstall deb
install: $(BUILD)/hooklag
install-static: $(STATIC)/hooklag $(STATIC)/NOTICES
install install-static:
	install -D $< "$(DESTDIR)$(BINDIR)/hooklag"
	$(INSTALL_DATA) packaging/hooklag.1 "$(DESTDIR)$(MAN_PAGE)"
	packaging/manual-page $(or $(NATIVE_PROGRAM),$<) <packaging/hooklag.1 >"$(DESTDIR)$(MAN_PAGE)"
	$(INSTALL_DATA) -t "$(DESTDIR)$(UNITDIR)" $(SERVICES:%=packaging/%)
	$(FILL_IN) "$(DESTDIR)$(MAN_PAGE)" $(SERVICES:%="$(DESTDIR)$(UNITDIR)/%")
	set -e; for file in hooklag.conf export.conf; do \
		[ -e "$(DESTDIR)$(CONFDIR)/$$file" ] || \
			$(INSTALL_DATA) packaging/$$file "$(DESTDIR)$(CONFDIR)/$$file"; \
	done
	$(INSTALL_DATA) packaging/completion.bash "$(DESTDIR)$(COMPLETION)"
	$(INSTALL_DATA) packaging/sysusers.conf "$(DESTDIR)$(SYSUSERS)"
	$(INSTALL_DATA) -t "$(DESTDIR)$(DATADIR)" monitoring/*
	$(INSTALL_DATA) -t "$(DESTDIR)$(DOCDIR)" LICENSE $(wildcard README.md) $(filter %/NOTICES,$^)
	$(if $(LLHTTP),$(INSTALL_DATA) $(LLHTTP_LICENSE) "$(DESTDIR)$(DOCDIR)/LICENSE.llhttp")
	$(INSTALL_DATA) -t "$(DESTDIR)$(DOCDIR)/docs" $(wildcard docs/*.*)

# Uninstalling leaves the settings and the database.
uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/hooklag" "$(DESTDIR)$(MAN_PAGE)" "$(DESTDIR)$(COMPLETION)" \
		"$(DESTDIR)$(SYSUSERS)" $(SERVICES:%="$(DESTDIR)$(UNITDIR)/%")
	rm -rf "$(DESTDIR)$(DATADIR)" "$(DESTDIR)$(DOCDIR)"

deb: $(BUILD)/hooklag
	rm -rf "$(DEB_STAGE)"
	$(MAKE) install PREFIX=/usr DESTDIR="$(DEB_STAGE)/root"
	packaging/deb/build "$(DEB_STAGE)" $(VERSION) $(ARCHITECTURE_$(MACHINE)) "$(DEB_OUTPUT)"
