# `make` builds build/hooklag, and uses no network. The other targets are in mk/, one file for each
# job. CC, CPPFLAGS, CFLAGS, LDFLAGS and LDLIBS are the user's: the build needs nothing in them.
VERSION := 0.1.0
BUILD := build
STATIC = $(BUILD)/static
CLANG ?= clang
CFLAGS ?= -O2 -g -flto=auto -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
# scripts/test sets this to -Werror. Elsewhere a newer compiler's warning must not stop the build.
WERROR ?=

WARNINGS = -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wno-format-truncation -Wno-format-nonliteral
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -DHOOKLAG_VERSION='"$(VERSION)"' -Iuser -I. \
	$(LIBRARY_FLAGS) -isystem $(BUILD)/include $(CPPFLAGS)
PROJECT_LIBS = -Wl,--as-needed $(LIBRARIES) $(LDLIBS)

# user/standalone/ is only for `make static`.
SOURCES := $(filter-out user/standalone/%,$(sort $(wildcard user/*/*.c user/*/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# The files in mk/ add to these: what must be made before any source is compiled, and objects from
# outside user/.
BEFORE_COMPILING :=
EXTRA_OBJECTS :=

# No built-in rule is used, and trying them on every header would double the time of a null build.
.SUFFIXES:
.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/hooklag

include $(sort $(wildcard mk/*.mk))

$(BUILD)/hooklag: $(OBJECTS) $(EXTRA_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS)

$(BUILD)/user/%.o: user/%.c | $(BEFORE_COMPILING)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CFLAGS) -MD -MP -c -o $@ $<

# What scripts/setup and scripts/vmfetch downloaded stays, so that the next build needs no network.
clean:
	rm -rf $(filter-out build/debian build/llhttp build/vm,$(wildcard $(BUILD)/*))

-include $(OBJECTS:.o=.d)
