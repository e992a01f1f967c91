# The sample receivers that the demo, the tests and the benchmark trace, and their certificate.
# Each NAME.c, NAME.go and NAME.java in tests/receivers/ becomes NAME, NAME-go and NAME.class.
RECEIVERS := $(BUILD)/receivers
GO_RECEIVERS := $(patsubst tests/receivers/%.go,$(RECEIVERS)/%-go, \
	$(filter-out %/shop_next.go,$(wildcard tests/receivers/*.go)))
JAVA_RECEIVERS := $(patsubst tests/receivers/%.java,$(RECEIVERS)/%.class, \
	$(wildcard tests/receivers/*.java))

.PHONY: receivers core-receivers stack-receivers current-receivers
receivers: $(RECEIVERS)/cert.pem $(RECEIVERS)/shop
# These need the packages of `scripts/setup test`. stack-receivers also downloads chrony and a newer
# OpenSSL, once.
core-receivers: receivers $(addprefix $(RECEIVERS)/,shop-next shop-go-next) $(GO_RECEIVERS) \
	$(patsubst tests/receivers/%.c,$(RECEIVERS)/%,$(wildcard tests/receivers/*.c))
stack-receivers: core-receivers $(BUILD)/tools/chronyd $(JAVA_RECEIVERS) \
	$(RECEIVERS)/shop32 $(BUILD)/vm/openssl-3.5 $(BUILD)/tools/fill_store
# Programs that are newer than Debian's, for the long tests. These need micromamba.
current-receivers: $(GO_RECEIVERS:=-current)
	scripts/fetch-current node jdk traefik

$(RECEIVERS)/uring: RECEIVER_LIBS := -luring
$(RECEIVERS)/confined: RECEIVER_LIBS := -lssl -lseccomp
$(RECEIVERS)/refusing: RECEIVER_LIBS := -lseccomp
$(RECEIVERS)/tls_styles: RECEIVER_LIBS := -lssl -lcrypto

$(RECEIVERS)/%: tests/receivers/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -O2 -g -o $@ $< -pthread -Wl,--as-needed \
		$(RECEIVER_LIBS)

# A different binary of the same shop, which tests deploy over the running one.
$(RECEIVERS)/shop-next: tests/receivers/shop.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -O0 -o $@ $< -pthread

$(RECEIVERS)/shop32: tests/receivers/32-bit/shop32.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -m32 -O2 -ffreestanding -fno-pie -nostdlib -static -e serve -o $@ $<

$(BUILD)/vm/openssl-3.5:
	scripts/vmfetch $(@F)

$(RECEIVERS)/cert.pem:
	@mkdir -p $(@D)
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
		-subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1 \
		-keyout $(@D)/key.pem -out $@ 2>/dev/null

# Stripped, as Go programs are shipped.
GO_BUILD = GOCACHE=$(abspath $(BUILD))/go-cache GOPATH=$(abspath $(BUILD))/go \
	$(1) build -ldflags '-s -w' -o $@ $(filter %.go,$^)

$(RECEIVERS)/%-go: tests/receivers/%.go
	$(call GO_BUILD,go)

$(RECEIVERS)/%-go-current: tests/receivers/%.go scripts/fetch-current
	scripts/fetch-current go
	$(call GO_BUILD,CGO_ENABLED=0 $(BUILD)/vm/current/go/bin/go)

$(RECEIVERS)/shop-go-next: tests/receivers/shop.go tests/receivers/shop_next.go
	$(call GO_BUILD,go)

# A class may use those of the other files, and Tomcat's.
$(RECEIVERS)/%.class: tests/receivers/%.java
	javac -J-XX:TieredStopAtLevel=1 -d $(@D) -sourcepath $(<D) -implicit:none \
		-cp /usr/share/java/tomcat10-embed-core.jar $<
