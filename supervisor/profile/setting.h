/* Checks JSON against a table of keys and gives it one canonical form: sizes in bytes, times in
 * seconds, paths absolute. The canonical form is itself valid input. */
#pragma once

#include "base/json.h"

#define SETTING_MAX_BYTES 0x1p50
#define SETTING_MAX_SECONDS (366 * 86400.0)

enum setting_shape {
	SETTING_ONE,
	SETTING_LIST,
	/* An object whose names the user chooses. */
	SETTING_MAP,
};

/* The type of a key's member in settings.h. */
enum setting_type {
	SETTING_FLAG,
	SETTING_COUNT,
	SETTING_MILLISECONDS,
	SETTING_NUMBER,
	/* A number for which 0 and absence differ. */
	SETTING_OPTIONAL,
	SETTING_TEXT,
	SETTING_FLAG_OR_TEXT,
	SETTING_TEXTS,
	/* For a map of texts, or a value that the supervisor only passes on to another program. */
	SETTING_JSON,
	SETTING_OBJECT,
};

/* What a key's value is used for. */
enum setting_use {
	/* Part of what a job does: a run with another value is a different job. */
	SETTING_FOR_IDENTITY = 1 << 0,
	/* The same, but only once the job is done. A retry after a failure may correct it. */
	SETTING_FOR_IDENTITY_ONCE_DONE = 1 << 1,
	/* A job may set it, within the bounds that job.c checks. */
	SETTING_FOR_JOBS = 1 << 2,
	/* The sandbox of an output's check has it. */
	SETTING_FOR_CHECKS = 1 << 3,
	/* The bundled agent can read it. */
	SETTING_FOR_AGENT = 1 << 4,
	/* The row has answered for all of the above, and for any keys beneath it. */
	SETTING_USES_STATED = 1 << 5,
	/* Each key beneath it answers for itself. */
	SETTING_USES_BY_MEMBER = 1 << 6,
};

/* There is no default: each row of the profile's table ends in USES_BY_MEMBER, or in
 * USES with one word from each of these four groups. */
#define SETTING_IDENTITY_IDENTITY SETTING_FOR_IDENTITY
#define SETTING_IDENTITY_ONCE_DONE SETTING_FOR_IDENTITY_ONCE_DONE
#define SETTING_IDENTITY_MAY_CHANGE 0

#define SETTING_JOB_JOB_SETS SETTING_FOR_JOBS
#define SETTING_JOB_BASE_ONLY 0

#define SETTING_CHECKS_CHECKS SETTING_FOR_CHECKS
#define SETTING_CHECKS_NO_CHECKS 0

#define SETTING_AGENT_AGENT SETTING_FOR_AGENT
#define SETTING_AGENT_NO_AGENT 0

#define USES(identity, job, checks, agent) \
	.uses = (SETTING_USES_STATED | SETTING_IDENTITY_##identity | SETTING_JOB_##job | \
	         SETTING_CHECKS_##checks | SETTING_AGENT_##agent)
#define USES_BY_MEMBER .uses = SETTING_USES_BY_MEMBER

struct setting;

/* One value to check. Relative paths in it start at `base`. */
struct setting_input {
	const struct setting *key;
	const cJSON *value;
	const char *base;
};

typedef int setting_reader(struct setting_input input, cJSON **out, struct error *err);

struct setting {
	const char *name;
	/* With both of these, a value is an object with `fields` or a shorthand for `read`. */
	setting_reader *read;
	const struct setting *fields;
	enum setting_shape shape;
	double min, max;
	/* For setting_choice: words with spaces between. */
	const char *choices;
	/* Checks each name of a map. */
	int (*check_name)(const char *name, struct error *err);
	bool required;
	/* It replaces the list or object that it extends, where others add to it. */
	bool replaces;
	/* The flags of enum setting_use. */
	unsigned uses;
	/* Its member in settings.h, and for objects the size of one. */
	enum setting_type type;
	size_t offset, object_size;
};

/* Checks the value of one key. Errors start with `path`, which may be empty. */
int setting_read(struct setting_input input, const char *path, cJSON **out, struct error *err);

/* Checks an object against a table. */
int setting_read_object(const struct setting *fields, const cJSON *object, const char *base,
                        cJSON **out, struct error *err);

/* The key at a dotted path, or NULL. */
const struct setting *setting_find(const struct setting *fields, const char *path);

/* Lays the canonical object `over` on top of `under`. */
void setting_merge(const struct setting *fields, cJSON *under, const cJSON *over);

/* A copy of the canonical `object` with only the keys that have `use`. */
cJSON *setting_select(const struct setting *fields, const cJSON *object, enum setting_use use);

/* The dotted path of the first key in the canonical `object` that lacks `use`, or NULL. */
char *setting_first_without(const struct setting *fields, const cJSON *object,
                            enum setting_use use);

int setting_wrong_type(const cJSON *value, const char *expected, struct error *err);

/* Readers. Those of numbers keep to `min` and `max`. */
setting_reader setting_text, setting_word, setting_flag, setting_size, setting_time, setting_number,
	setting_count, setting_path, setting_inner_path, setting_choice, setting_command;
