/*
 * The authorities of one try. libcurl would parse them in the middle of the handshake, and a
 * distribution's bundle would then add tens of milliseconds to the TLS phase.
 */
#pragma once

#include <openssl/x509_vfy.h>

/* `cacert` is a PEM file, or NULL for the host's own. NULL, with the cause in `error`. */
X509_STORE *reach_load_trust(const char *cacert, char *error, size_t error_size);
