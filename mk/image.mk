# `make image` packs the static binary as a container image. It needs no daemon and no network.
IMAGE := $(BUILD)/image/hooklag.tar

.PHONY: image
image: $(IMAGE)

$(IMAGE): $(BUILD)/static/hooklag $(BUILD)/static/NOTICES $(wildcard packaging/image/*) LICENSE \
		$(wildcard /usr/share/ca-certificates/mozilla /usr/share/zoneinfo /lib/terminfo)
	@mkdir -p $(@D)
	packaging/image/build $(VERSION) $(wordlist 1,2,$^) $@
