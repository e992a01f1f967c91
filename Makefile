# `make` builds build/hooklag. The other targets are in mk/, one file for each job.
VERSION := 0.1.0
BUILD := build
CLANG ?= clang

PACKAGES := libbpf libelf zlib libnghttp2 yajl expat inih libxxhash sqlite3 libcurl \
	libevent_core libevent_extra libseccomp libcap
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wno-format-truncation -Wno-format-nonliteral
CFLAGS ?= -O2 -g -flto=auto -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DHOOKLAG_VERSION='"$(VERSION)"' -Iuser -I. \
	-isystem $(BUILD)/include \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
LDLIBS := -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -lZydis -lcsv -lm \
	-pthread

SOURCES := $(sort $(wildcard user/*/*.c user/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# Headers that a file in mk/ makes, and objects that it adds to the program.
GENERATED :=
EXTRA_OBJECTS :=

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/hooklag

include $(sort $(wildcard mk/*.mk))

$(BUILD)/hooklag: $(OBJECTS) $(EXTRA_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/user/%.o: user/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
