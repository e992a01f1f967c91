# The program with which tests and scripts/bench-store make databases.
FILL_STORE := $(BUILD)/tools/fill_store

$(FILL_STORE): tests/tools/fill_store.c \
		$(filter $(BUILD)/user/record/% $(BUILD)/user/store/% $(BUILD)/user/base/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CFLAGS) -o $@ $^ $(LDLIBS)

stack-receivers: $(FILL_STORE)
