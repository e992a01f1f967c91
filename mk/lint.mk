# `make lint` checks, `make format` rewrites. One file's clang-tidy: `make tidy/user/cli/main.c`.
LINTED := $(shell find .ci * -path $(BUILD) -prune -o -name __pycache__ -prune -o -type f -print)
C_FILES = $(filter %.c %.h,$(LINTED))
# Scripts have no suffix, so their language is read from their #! line.
with_first_line = $(shell awk '/$1/ { print FILENAME } { nextfile }' $(LINTED))
SHELL_FILES = $(sort $(filter %.sh %.bash,$(LINTED)) $(call with_first_line,^.!.*sh$$))
PYTHON_FILES = $(sort $(filter %.py,$(LINTED)) $(call with_first_line,^.!.*python))
TYPED_FILES = $(filter-out tests/%,$(PYTHON_FILES))
# clang lacks some of gcc's warnings, and objects to libseccomp's macros, which leave a field out.
TIDY_WARNINGS = $(WARNINGS) -Wno-unknown-warning-option -Wno-missing-field-initializers
TIDY := $(addprefix tidy/,$(filter %.c,$(LINTED)))

.PHONY: lint format lint-format lint-layers lint-shell lint-python $(TIDY)
.SECONDEXPANSION:
lint: lint-format lint-layers lint-shell lint-python $(TIDY)

format:
	clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@scripts/check-layers

lint-shell:
	@shellcheck --external-sources $(SHELL_FILES)

lint-python:
	@/usr/bin/python3 -m flake8 $(PYTHON_FILES)
	@$(if $(TYPED_FILES),/usr/bin/python3 -m mypy --strict --scripts-are-modules \
		--cache-dir $(BUILD)/mypy $(TYPED_FILES))

# The analyzer's default budget for a function takes five times as long, most of it inside uthash.
$(TIDY): WERROR := -Werror
$(TIDY): tidy/%: | $$(BEFORE_COMPILING)
	@clang-tidy --quiet $* -- -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=30000 \
		$(if $(filter bpf/%,$*),$(BPF_FLAGS),$(PROJECT_FLAGS)) \
		$(if $(filter user/%,$*),$(TIDY_WARNINGS))
