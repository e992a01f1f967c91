# The libraries that hooklag links. scripts/setup and scripts/vmfetch list their Debian packages.
PKG_CONFIG ?= pkg-config
PACKAGES := libbpf libelf zlib minizip libnghttp2 yajl expat libxxhash sqlite3 libcurl \
	libevent_core libseccomp libcap libutf8proc libssl libcrypto ncursesw
has_packages = $(shell $(PKG_CONFIG) --exists $1 && echo yes)

# Targets that say what is missing and fail.
MISSING :=
LIBRARY_FLAGS :=
# Debian's packages of these have no pkg-config files.
LIBRARIES := -lZydis -lcsv -lm -pthread
# llhttp's licence, which `make install` must carry when llhttp is compiled in.
LLHTTP_LICENSE :=

# llhttp is compiled from the folder that LLHTTP_SOURCE names. Without one, the system's library is
# linked; and where there is none, as on Debian 12, the folder is the one that scripts/setup fills.
LLHTTP_SOURCE ?= $(if $(call has_packages,libllhttp),,build/llhttp)
LLHTTP := $(LLHTTP_SOURCE)
ifeq ($(LLHTTP),)
PACKAGES += libllhttp
else
LLHTTP_C := $(dir $(firstword $(wildcard $(LLHTTP)/src/llhttp.c $(LLHTTP)/llhttp.c)))
LLHTTP_OBJECTS := $(addprefix $(BUILD)/llhttp-objects/,llhttp.o api.o http.o)
LLHTTP_LICENSE := $(firstword $(wildcard $(LLHTTP)/LICENSE*) $(LLHTTP)/LICENSE)
LIBRARY_FLAGS += -isystem $(LLHTTP)/include
MISSING += $(if $(LLHTTP_C),,missing-llhttp)
EXTRA_OBJECTS += $(if $(LLHTTP_C),$(LLHTTP_OBJECTS))

# Without LTO, because clang links these objects into the unit tests and fuzzers too.
$(LLHTTP_OBJECTS): $(BUILD)/llhttp-objects/%.o: $(LLHTTP_C)%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -fno-lto -w -c -o $@ $<
endif

# A missing library stops only the targets that compile, so that `make clean` and the like work.
ifeq ($(call has_packages,$(PACKAGES)),yes)
LIBRARY_FLAGS += $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
BPF_LIBRARY_FLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I libbpf))
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(LIBRARIES)
else
MISSING += missing-packages
endif
BEFORE_COMPILING += $(MISSING)

.PHONY: missing-packages missing-llhttp
missing-packages:
	@missing=$$(for name in $(PACKAGES); do \
		$(PKG_CONFIG) --print-errors --short-errors --exists $$name >&2 || echo $$name; \
	done); \
	echo "make: $(PKG_CONFIG) cannot find:" $$missing >&2; \
	echo "make: on Debian, run sudo scripts/setup; elsewhere, see docs/install.md" >&2; \
	exit 2

missing-llhttp:
	@echo "make: llhttp's sources are not in $(LLHTTP). On Debian, run sudo scripts/setup." >&2; \
	echo "make: elsewhere, install libllhttp, or set LLHTTP_SOURCE to an unpacked release" >&2; \
	exit 2
