# The BPF programs, linked into one object and embedded as a skeleton.
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
BPF_SOURCES := $(sort $(wildcard bpf/*.bpf.c))
# The programs read the registers of the machine that $(CC) compiles for, which may not be this one.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
BPF_ARCH_x86_64 := x86
BPF_ARCH_aarch64 := arm64
BPF_ARCH := $(BPF_ARCH_$(MACHINE))
# A BPF program must declare every argument before the one that it needs, so some go unused.
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. $(BPF_LIBRARY_FLAGS) \
	-Wall -Wextra $(WERROR) -Wno-unused-parameter
BEFORE_COMPILING += $(if $(BPF_ARCH),$(BUILD)/include/hooklag.skel.h,unsupported-machine)

.SECONDEXPANSION:
define bpf_rules
$(BUILD)/bpf/$(1)/%.o: bpf/%.bpf.c $(wildcard bpf/*.h) vmlinux/vmlinux.h \
		| $$$$(MISSING)
	@mkdir -p $$(@D)
	$(CLANG) $$(BPF_FLAGS) -D__TARGET_ARCH_$(1) -c -o $$@ $$<

$(BUILD)/bpf/$(1)/syscall-fast.o: bpf/syscall.bpf.c $(wildcard bpf/*.h) vmlinux/vmlinux.h \
		| $$$$(MISSING)
	@mkdir -p $$(@D)
	$(CLANG) $$(BPF_FLAGS) -D__TARGET_ARCH_$(1) -DPLAIN_LOADS -c -o $$@ $$<

$(BUILD)/bpf/hooklag-$(1).o: $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/bpf/$(1)/%.o) \
		$(BUILD)/bpf/$(1)/syscall-fast.o
	$(BPFTOOL) gen object $$@ $$^
endef
$(foreach arch,x86 arm64,$(eval $(call bpf_rules,$(arch))))

$(BUILD)/include/hooklag.skel.h: $(BUILD)/bpf/hooklag-$(BPF_ARCH).o
	@mkdir -p $(@D)
	{ echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $< name hooklag_bpf && \
		echo '/* NOLINTEND */'; } >$@

.PHONY: bpf-arm64 unsupported-machine
bpf-arm64: $(BUILD)/bpf/hooklag-arm64.o

unsupported-machine:
	@echo "make: hooklag runs on x86_64 and aarch64, but $(CC) compiles for '$(MACHINE)'" >&2; \
	exit 2
