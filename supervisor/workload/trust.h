/* Adds certificate authorities to those that the payload's programs trust, with no change to them.
 */
#pragma once

#include "supervisor/plan/plan.h"

/* Reads a PEM file, and gives its certificates alone: a key in the file must not get inside. */
int trust_read(const char *path, char **certificates, struct error *err);

/* What the gate checks sites against: the host's own bundle, and then network.ca_file. It is an
 * error if the gate needs roots and there are none. */
int trust_gate_roots(const struct plan *plan, char **text, struct error *err);

/* Both are PEM. Browsers trust only `for_all`. */
int trust_add(struct plan *plan, const char *for_all, const char *not_for_browsers,
              struct error *err);
