/* Where this host keeps the certificate authorities that it trusts. */
#pragma once

/* Either may be NULL. */
struct authorities {
	const char *file;
	const char *folders; /* separated by colons, with files named as by `openssl rehash` */
};

/* Those that CURL_CA_BUNDLE, SSL_CERT_FILE and SSL_CERT_DIR name, or else the distribution's. */
struct authorities authorities_of_host(void);

#define AUTHORITIES_MISSING                                                                        \
	"this host has no certificate authorities, so no server can be verified; install "         \
	"ca-certificates, or give --cacert a PEM file of certificates"
