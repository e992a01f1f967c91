# The sample receivers that the demo, the tests and the benchmark trace, and their certificate.
RECEIVERS := $(BUILD)/receivers

.PHONY: receivers core-receivers stack-receivers
receivers: $(RECEIVERS)/cert.pem $(RECEIVERS)/shop
# These need the packages of `scripts/setup test`.
core-receivers: receivers $(RECEIVERS)/shop-go \
	$(patsubst tests/receivers/%.c,$(RECEIVERS)/%,$(wildcard tests/receivers/*.c))
stack-receivers: core-receivers $(BUILD)/tools/chronyd $(RECEIVERS)/Shop.class

$(RECEIVERS)/%: tests/receivers/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -O2 -g -o $@ $< -pthread -Wl,--as-needed \
		$(RECEIVER_LIBS)

$(RECEIVERS)/cert.pem:
	@mkdir -p $(@D)
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
		-subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1 \
		-keyout $(@D)/key.pem -out $@ 2>/dev/null

# Stripped, as Go programs are shipped.
$(RECEIVERS)/shop-go: tests/receivers/shop.go
	GOCACHE=$(abspath $(BUILD))/go-cache GOPATH=$(abspath $(BUILD))/go \
		go build -ldflags '-s -w' -o $@ $<

$(RECEIVERS)/Shop.class: tests/receivers/Shop.java
	javac -d $(@D) $<
