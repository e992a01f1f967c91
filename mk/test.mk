# Both need root. `make test` is scripts/test; `make test-long` runs the tests that take minutes,
# and the core tests that scripts/test leaves out.
.PHONY: test test-long
test:
	scripts/test

test-long: all static image receivers stack-receivers current-receivers
	/usr/bin/python3 -m pytest -m long --durations=0
	scripts/vmtest
	VMTEST_LIMIT_S=5400 scripts/vmtest -m 'long and guest'
	scripts/vmtest --kernel 5.10 --run scripts/test-static
	VMTEST_LIMIT_S=5400 scripts/vmtest --systemd --kernel 6.1 --kernel 5.10 --kernel newest
	scripts/vmtest --kernel arm64

# Installing chrony would remove the machine's own time daemon, so the tests get an unpacked one.
$(BUILD)/tools/chronyd:
	rm -rf $(@D)/chrony && mkdir -p $(@D)/chrony
	cd $(@D)/chrony && apt-get -qq -o APT::Sandbox::User=root download chrony
	dpkg-deb -x $(@D)/chrony/*.deb $(@D)/chrony
	cp $(@D)/chrony/usr/bin/chronyc $(@D)/chrony/usr/sbin/chronyd $(@D)

# Measures a look at the open callbacks; docs/inside.md has its figures.
$(BUILD)/tools/look_cost: tests/tools/look_cost.c tests/unit/scene.c tests/unit/hanging.h \
		tests/unit/shop.h \
		$$(EXTRA_OBJECTS) \
		$(filter $(foreach folder,base record protocol provider timeline,$(BUILD)/user/$(folder)/%),$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) -Wno-unused-parameter $(CFLAGS) $(LDFLAGS) -o $@ \
		$(filter-out %.h,$^) $(PROJECT_LIBS)

# The program with which tests and scripts/bench-store make databases.
$(BUILD)/tools/fill_store: tests/tools/fill_store.c \
		$(filter $(foreach folder,base record sandbox store,$(BUILD)/user/$(folder)/%),$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS)
