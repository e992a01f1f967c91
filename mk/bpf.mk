# The BPF programs, linked into one object and embedded as a skeleton.
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
BPF_SOURCES := $(sort $(wildcard bpf/*.bpf.c))
BPF_ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
# A program's arguments are named by position, so some are unused.
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. -Wall -Wextra -Werror -Wno-unused-parameter
GENERATED += $(BUILD)/include/hooklag.skel.h

define bpf_rules
$(BUILD)/bpf/$(1)/%.o: bpf/%.bpf.c $(wildcard bpf/*.h) vmlinux/vmlinux.h
	@mkdir -p $$(@D)
	$(CLANG) $(BPF_FLAGS) -D__TARGET_ARCH_$(1) -c -o $$@ $$<

$(BUILD)/bpf/$(1)/syscall-fast.o: bpf/syscall.bpf.c $(wildcard bpf/*.h) vmlinux/vmlinux.h
	@mkdir -p $$(@D)
	$(CLANG) $(BPF_FLAGS) -D__TARGET_ARCH_$(1) -DPLAIN_LOADS -c -o $$@ $$<

$(BUILD)/bpf/hooklag-$(1).o: $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/bpf/$(1)/%.o) \
		$(BUILD)/bpf/$(1)/syscall-fast.o
	$(BPFTOOL) gen object $$@ $$^
endef
$(foreach arch,x86 arm64,$(eval $(call bpf_rules,$(arch))))

$(BUILD)/include/hooklag.skel.h: $(BUILD)/bpf/hooklag-$(BPF_ARCH).o
	@mkdir -p $(@D)
	{ echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $< name hooklag_bpf && \
		echo '/* NOLINTEND */'; } >$@

.PHONY: bpf-arm64
bpf-arm64: $(BUILD)/bpf/hooklag-arm64.o
