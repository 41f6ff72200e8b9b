/* Ends the payload's TLS at the gate, and starts the gate's own to the site. */
#pragma once

#include "base/json.h"
#include "gate/io/stream.h"
#include "gate/tls/authority.h"
#include "gate/tls/roots.h"
#include "protocol/gate.h"

struct tls {
	struct authority authorities[GATE_AUTHORITIES];
	EVP_PKEY *key;
	SSL_CTX *towards_payload, *towards_site;
	struct roots roots;
};

/* Makes the authorities for the names in the settings, and reports them. */
int tls_open(struct tls *tls, const cJSON *settings, struct error *err);

/* `stream->input` has the ClientHello. */
bool tls_accept(struct task *task, struct tls *tls, enum gate_authority authority, const char *host,
                struct stream *stream, uint64_t deadline);

enum denial_reason tls_connect(struct task *task, struct tls *tls, const char *host,
                               struct stream *stream, uint64_t deadline);
