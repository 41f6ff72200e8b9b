/* Checks JSON against a table of keys and gives it one canonical form: sizes in bytes, times in
 * seconds, paths absolute. The canonical form is itself valid input. */
#pragma once

#include "base/json.h"

#define KEY_MOST_BYTES 0x1p50
#define KEY_MOST_SECONDS (366 * 86400.0)

enum key_shape {
	KEY_ONE,
	KEY_LIST,
	/* An object whose names the user chooses. */
	KEY_MAP,
};

/* What a key's value is used for. */
enum key_use {
	/* Part of what a job does: a run with another value is a different job. */
	KEY_FOR_IDENTITY = 1 << 0,
	/* The same, but only once the job is done. A retry after a failure may correct it. */
	KEY_FOR_IDENTITY_ONCE_DONE = 1 << 1,
	/* A job may set it, within the bounds that job.c checks. */
	KEY_FOR_JOBS = 1 << 2,
	/* The sandbox of an output's check has it. */
	KEY_FOR_CHECKS = 1 << 3,
	/* The bundled agent can read it. */
	KEY_FOR_AGENT = 1 << 4,
	/* The row has answered for all of the above, and for any keys beneath it. */
	KEY_USES_STATED = 1 << 5,
	/* Each key beneath it answers for itself. */
	KEY_USES_BY_MEMBER = 1 << 6,
};

/* There is no default: each row of the profile's table ends in KEY_BY_MEMBER, or in KEY_USES with
 * one word from each of these four groups. */
#define KEY_IDENTITY_IDENTITY KEY_FOR_IDENTITY
#define KEY_IDENTITY_ONCE_DONE KEY_FOR_IDENTITY_ONCE_DONE
#define KEY_IDENTITY_MAY_CHANGE 0

#define KEY_JOB_JOB_SETS KEY_FOR_JOBS
#define KEY_JOB_BASE_ONLY 0

#define KEY_CHECKS_CHECKS KEY_FOR_CHECKS
#define KEY_CHECKS_NO_CHECKS 0

#define KEY_AGENT_AGENT KEY_FOR_AGENT
#define KEY_AGENT_NO_AGENT 0

#define KEY_USES(identity, job, checks, agent) \
	.uses = (KEY_USES_STATED | KEY_IDENTITY_##identity | KEY_JOB_##job | KEY_CHECKS_##checks | \
	         KEY_AGENT_##agent)
#define KEY_BY_MEMBER .uses = KEY_USES_BY_MEMBER

struct key;

/* One value to check. Relative paths in it start at `base`. */
struct key_input {
	const struct key *key;
	const cJSON *value;
	const char *base;
};

typedef int key_reader(struct key_input input, cJSON **out, struct error *err);

struct key {
	const char *name;
	/* With both of these, a value is an object with `fields` or a shorthand for `read`. */
	key_reader *read;
	const struct key *fields;
	enum key_shape shape;
	double least, most;
	/* For key_choice: words with spaces between. */
	const char *choices;
	/* Checks each name of a map. */
	int (*check_name)(const char *name, struct error *err);
	bool required;
	/* It replaces the list or object that it extends, where others add to it. */
	bool replaces;
	/* The flags of enum key_use. */
	unsigned uses;
};

/* Checks the value of one key. Errors start with `path`, which may be empty. */
int key_read(struct key_input input, const char *path, cJSON **out, struct error *err);

/* Checks an object against a table. */
int key_read_object(const struct key *fields, const cJSON *object, const char *base, cJSON **out,
                    struct error *err);

/* The key at a dotted path, or NULL. */
const struct key *key_find(const struct key *fields, const char *path);

/* Lays the canonical object `over` on top of `under`. */
void key_merge(const struct key *fields, cJSON *under, const cJSON *over);

/* A copy of the canonical `object` with only the keys that have `use`. */
cJSON *key_select(const struct key *fields, const cJSON *object, enum key_use use);

/* The dotted path of the first key in the canonical `object` that lacks `use`, or NULL. */
char *key_first_without(const struct key *fields, const cJSON *object, enum key_use use);

int key_wrong_type(const cJSON *value, const char *expected, struct error *err);

/* Readers. Those of numbers keep to `least` and `most`. */
key_reader key_text, key_word, key_flag, key_size, key_time, key_number, key_count, key_path,
	key_inner_path, key_choice, key_command;

/* Where a secret value comes from: "env", "file", or systemd's "credential". */
extern const struct key key_source_keys[];
