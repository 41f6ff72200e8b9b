/* Values that must reach no record. */
#pragma once

#include "base/json.h"
#include "sandbox/root.h"

#define SECRET_DIR "/run/secrets"

struct secrets {
	/* From a name to what its file holds. */
	cJSON *files;
	/* What base/redact takes. */
	cJSON *redaction;
};

/* Reads the value that setting_source_keys names, without a final line ending. */
int secret_read(const cJSON *source, char **value, struct error *err);

/* From each name in the profile's "secrets" and "secret_env" to its source. */
cJSON *secrets_declared(const cJSON *profile);

/* Reads those secrets and the profile's "redact". The value of a variable whose name suggests a
 * secret counts as a guess. */
int secrets_load(struct secrets *secrets, const cJSON *profile, struct error *err);

/* Has one more value redacted. */
void secrets_hide(const struct secrets *secrets, const char *value);

void secrets_add_files(const struct secrets *secrets, struct root *root);

/* A loaded secret as a variable has it: without a final line ending. */
char *secrets_value(const struct secrets *secrets, const char *name);

void secrets_free(struct secrets *secrets);
