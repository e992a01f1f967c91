# `make arm64` cross-builds hooklag and the core tests' receivers into build/arm64, for that guest.
ARM64_ROOT := $(abspath build/vm/arm64-root)

.PHONY: arm64
arm64:
	scripts/vmfetch arm64-root
	PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) GOARCH=arm64 \
	PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
		$(MAKE) BUILD=build/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		all core-receivers
