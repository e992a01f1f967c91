# GB18030's characters are compiled in, because iconv loads them from a shared library of the host.
BEFORE_COMPILING += $(BUILD)/include/gb18030_table.h

$(BUILD)/include/gb18030_table.h: mk/gb18030-table
	@mkdir -p $(@D)
	$< >$@
