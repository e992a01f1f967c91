# `make unit`: every tests/unit/test_*.c, under ASan and UBSan. None needs root.
# The other .c files there are linked into each test.
SANITIZE := -O0 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT := $(BUILD)/unit
UNIT_TESTS := $(patsubst tests/unit/%.c,$(UNIT)/%,$(wildcard tests/unit/test_*.c))
UNIT_LIBRARY := $(patsubst %.c,$(UNIT)/%.o,$(filter-out user/cli/main.c,$(SOURCES)) \
	$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

.PHONY: unit unit-build
.SECONDEXPANSION:
unit-build: $(UNIT_TESTS)
unit: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

$(UNIT)/%.o: %.c | $$(BEFORE_COMPILING)
	@mkdir -p $(@D)
	$(CLANG) $(PROJECT_FLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(UNIT)/library.a: $(UNIT_LIBRARY) $$(EXTRA_OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(UNIT_TESTS): $(UNIT)/%: $(UNIT)/tests/unit/%.o $(UNIT)/library.a
	$(CLANG) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS) -lcmocka

-include $(UNIT_LIBRARY:.o=.d) $(wildcard $(UNIT)/tests/unit/*.d)
