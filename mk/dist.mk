# `make dist` packs the static program for each architecture. Each is built against a root of
# Debian's current packages, not this machine's, so that a release has every security update.
DIST := $(BUILD)/dist
# The version is compiled in, so each has objects of its own.
RELEASE := $(BUILD)/release/$(VERSION)
DIST_ARCHITECTURES := amd64 arm64
MACHINE_amd64 := x86_64
MACHINE_arm64 := aarch64
ARCHITECTURE_x86_64 := amd64
ARCHITECTURE_aarch64 := arm64
# This machine's own architecture. That program is run, for the manual page.
NATIVE := $(ARCHITECTURE_$(MACHINE))
# An archive of the sources has no history, but gives its files the time of their commit.
DIST_EPOCH := $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile))

# $(call in_root,ARCHITECTURE) is make, with a compiler that looks in that root before its own folders.
root_of = $(abspath $(DEBIAN))/$1
triple_of = $(MACHINE_$1)-linux-gnu
in_root = PKG_CONFIG_SYSROOT_DIR=$(root_of) SOURCE_DATE_EPOCH=$(DIST_EPOCH) \
	PKG_CONFIG_LIBDIR=$(root_of)/usr/lib/$(triple_of)/pkgconfig:$(root_of)/usr/share/pkgconfig \
	$(MAKE) BUILD=$(RELEASE)/$1 DIST=$(DIST) SYSROOT=$(root_of) \
	CC='$(triple_of)-gcc --sysroot=$(root_of) -B$(root_of)/usr/lib/$(triple_of)' \
	CPPFLAGS='$(CPPFLAGS) -isystem $(root_of)/usr/include/$(triple_of) -isystem $(root_of)/usr/include' \
	CFLAGS='$(CFLAGS) -g0 -ffile-prefix-map=$(CURDIR)=.' CLANG='$(CLANG) -ffile-prefix-map=$(CURDIR)=.' \
	NATIVE_PROGRAM=$(RELEASE)/$(NATIVE)/static/hooklag

.PHONY: dist dist-offline packages $(DIST_ARCHITECTURES:%=release-%)
dist:
	scripts/setup dist
	$(MAKE) dist-offline

dist-offline: $(DIST_ARCHITECTURES:%=release-%)
	rm -rf $(DIST) && mkdir -p $(DIST)
	+$(foreach each,$(DIST_ARCHITECTURES),$(call in_root,$(each)) packages &&) true
	cd $(DIST) && LC_ALL=C sha256sum hooklag* | LC_ALL=C sort -k2 >SHA256SUMS

$(DIST_ARCHITECTURES:%=release-%): release-%:
	@[ -d $(DEBIAN)/$* ] || { echo "make: $(DEBIAN)/$* is missing; run sudo scripts/setup dist" >&2; exit 2; }
	+$(call in_root,$*) static

# The files of one architecture.
PACKING := $(BUILD)/packing
packages: export SOURCE_DATE_EPOCH := $(DIST_EPOCH)
packages: $(STATIC)/hooklag $(STATIC)/NOTICES image
	rm -rf $(PACKING) && mkdir -p $(DIST)
	$(MAKE) install-static PREFIX=/usr/local DESTDIR=$(PACKING)/tar/root
	$(MAKE) install-static PREFIX=/usr DESTDIR=$(PACKING)/deb/root
	cp -a $(PACKING)/deb $(PACKING)/rpm
	packaging/tarball $(PACKING)/tar hooklag-$(VERSION)-linux-$(MACHINE) $(DIST)
	packaging/deb/build $(PACKING)/deb $(VERSION) $(ARCHITECTURE_$(MACHINE)) $(DIST)
	packaging/rpm/build $(PACKING)/rpm $(VERSION) $(MACHINE) $(DIST)
	cp $(IMAGE) $(DIST)/hooklag-$(VERSION)-$(MACHINE)-image.tar
