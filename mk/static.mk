# `make static` links the objects of the ordinary build with static libraries only.
# Debian has no archive of Zydis, and its libcurl needs Kerberos, of which it has none either.
# These two are compiled from the source packages that scripts/setup leaves here.
DEBIAN := build/debian
# The root that `make dist` builds against.
SYSROOT :=
STATIC_LIBRARIES := $(STATIC)/libraries/libcurl.a $(STATIC)/libraries/libZydis.a
STANDALONE_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard user/standalone/*.c)))
STANDALONE_FLAGS := -Wl,--wrap=dlopen,--wrap=__libc_dlopen_mode
# Packed relocations save 0.6 MB. Debian 12's linker can write them only for x86-64.
STATIC_FLAGS_x86_64 := -Wl,-z,pack-relative-relocs
STATIC_PACKAGES = $(filter-out libcurl,$(PACKAGES))
STATIC_LIBS = $(patsubst -lyajl,-lyajl_s,$(shell $(PKG_CONFIG) --static --libs $(STATIC_PACKAGES))) \
	-lcsv -lm -pthread $(LDLIBS)
# Neither library is on a trace's path, so they are compiled for size, which is also quicker.
SOURCE_FLAGS = $(CPPFLAGS) $(CFLAGS) -Os -g0 -fno-lto -w -fPIE -ffunction-sections -fdata-sections
OBJCOPY = $(shell $(CC) -print-prog-name=objcopy)

CURL_SOURCES := $(sort $(wildcard $(addprefix $(DEBIAN)/curl/lib/,*.c vauth/*.c vquic/*.c vtls/*.c)))
CURL_OBJECTS := $(CURL_SOURCES:$(DEBIAN)/%.c=$(STATIC)/libraries/%.o)
CURL_CONFIG := $(STATIC)/libraries/curl/lib/curl_config.h
ZYDIS_OBJECTS := $(patsubst %,$(STATIC)/libraries/zydis/%.o,Decoder DecoderData Register SharedData)

.PHONY: static static-libraries static-sources
static: $(STATIC)/hooklag
static-libraries: $(STATIC_LIBRARIES)

$(STATIC)/hooklag: $(STATIC)/hooklag.debug
	$(OBJCOPY) --strip-all --remove-section=.comment $< $@

# An updated archive keeps the time of its own build, so dpkg's database says when to link again.
$(STATIC)/hooklag.debug: $(STATIC_LIBRARIES) $(OBJECTS) $(STANDALONE_OBJECTS) $(EXTRA_OBJECTS) \
		$(wildcard $(SYSROOT)/var/lib/dpkg/status)
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -Wl,--gc-sections,-Map=$(STATIC)/hooklag.map -o $@ \
		$(STANDALONE_FLAGS) $(STATIC_FLAGS_$(MACHINE)) $(filter %.o,$^) \
		-Wl,--start-group $(STATIC_LIBRARIES) $(STATIC_LIBS) -Wl,--end-group

# $(call compiled_here,FILE,SOURCE_PACKAGE)
compiled_here = -c $(STATIC)/libraries/$1,$2,$(file <$(DEBIAN)/$2/.version),$(DEBIAN)/$2/debian/copyright
LLHTTP_RELEASE = $(shell awk '/define LLHTTP_VERSION_/ { print $$3 }' $(LLHTTP)/include/llhttp.h | paste -sd.)
COMPILED_LLHTTP = -c $(firstword $(LLHTTP_OBJECTS)),llhttp,$(LLHTTP_RELEASE),$(LLHTTP_LICENSE)

$(STATIC)/NOTICES: packaging/notices $(STATIC)/hooklag.debug
	@$< $(SYSROOT:%=-r %) $(call compiled_here,libcurl.a,curl) $(call compiled_here,libZydis.a,zydis) \
		$(if $(LLHTTP),$(COMPILED_LLHTTP)) \
		$(STATIC)/hooklag.map $(OBJECTS:.o=.d) $(STANDALONE_OBJECTS:.o=.d) >$@

static-sources:
	@scripts/fetch-static check || { echo "make: on Debian, run sudo scripts/setup" >&2; exit 2; }

$(DEBIAN)/%/.version: | static-sources ;

$(CURL_CONFIG): $(DEBIAN)/curl/.version packaging/curl-options | static-sources $(MISSING)
	rm -rf $(STATIC)/libraries/curl && mkdir -p $(STATIC)/libraries/curl
	cd $(STATIC)/libraries/curl && \
		$(shell realpath -m --relative-to=$(STATIC)/libraries/curl $(DEBIAN))/curl/configure \
		$(shell grep -e '^--' packaging/curl-options) \
		--host=$(shell $(CC) -dumpmachine) CC='$(CC)' CFLAGS=-O0 CPPFLAGS='$(CPPFLAGS)' \
		PKG_CONFIG='$(PKG_CONFIG)' >configure.out 2>&1 || { tail configure.out >&2; exit 2; }

$(CURL_OBJECTS): $(STATIC)/libraries/%.o: $(DEBIAN)/%.c $(CURL_CONFIG)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) -DHAVE_CONFIG_H -DBUILDING_LIBCURL -DCURL_STATICLIB \
		-I$(dir $(CURL_CONFIG)) -I$(DEBIAN)/curl/include -I$(DEBIAN)/curl/lib -c -o $@ $<

$(ZYDIS_OBJECTS): $(STATIC)/libraries/zydis/%.o: $(DEBIAN)/zydis/.version | static-sources
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) -DNDEBUG -DZYDIS_STATIC_BUILD -I$(DEBIAN)/zydis/include \
		-I$(DEBIAN)/zydis/src -c -o $@ $(DEBIAN)/zydis/src/$*.c

$(STATIC)/libraries/libcurl.a: $(CURL_CONFIG) $(CURL_OBJECTS)
$(STATIC)/libraries/libZydis.a: $(ZYDIS_OBJECTS)
$(STATIC_LIBRARIES):
	rm -f $@ && $(AR) rcsD $@ $(filter %.o,$^)

-include $(STANDALONE_OBJECTS:.o=.d)
