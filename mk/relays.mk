# The programs that hold a container's published port, for the long tests. Installing them would
# start an engine, so they are only unpacked.
RELAY_PACKAGES := docker.io podman passt rootlesskit slirp4netns libslirp0 uidmap libsubid4

test-long: $(BUILD)/tools/relays
$(BUILD)/tools/relays:
	rm -rf $@.new && mkdir -p $@.new
	cd $@.new && apt-get -qq -o APT::Sandbox::User=root download $(RELAY_PACKAGES)
	for package in $@.new/*.deb; do dpkg-deb -x $$package $@.new && rm $$package || exit; done
	mv $@.new $@
