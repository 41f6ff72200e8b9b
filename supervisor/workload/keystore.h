/* Java's trust store, in the JKS format that every Java reads without a password. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

bool keystore_is_jks(const struct buffer *store);

/* Adds certificates, each in base64, to a JKS store or to an empty buffer. */
void keystore_add(struct buffer *store, const struct list *certificates);
