/* Values that must reach no record. */
#pragma once

#include "sandbox/root.h"
#include "supervisor/profile/settings.h"

enum { SECRETS_MAX = 64 };

struct secrets {
	/* From a name to what its file holds. */
	cJSON *files;
	/* What policy/redact takes. */
	cJSON *redaction;
};

/* Reads the value that `source` names, without a final line ending. */
int secret_read(const struct source_settings *source, char **value, struct error *err);

struct declared_secrets {
	struct source_settings *items;
	size_t count;
};

#define AUTO_DECLARED AUTO(secrets_free_declared)

/* The profile's "secrets" and "secret_env", with each name once. */
struct declared_secrets secrets_declared(const struct profile_settings *settings);
void secrets_free_declared(struct declared_secrets *declared);

/* Those secrets with a mark for each value, for a plan that is only shown. Reads none. */
struct secrets secrets_stand_in(const struct profile_settings *settings);

/* Reads the profile's "redact", and with `reads_values` those secrets. The value of a variable
 * whose name suggests a secret counts as a guess. */
int secrets_load(struct secrets *secrets, const struct profile_settings *settings,
                 bool reads_values, struct error *err);

/* Has one more value redacted. */
void secrets_hide(const struct secrets *secrets, const char *value);

void secrets_add_files(const struct secrets *secrets, struct root *root);

/* A loaded secret as a variable has it: without a final line ending. */
char *secrets_value(const struct secrets *secrets, const char *name);

void secrets_free(struct secrets *secrets);
