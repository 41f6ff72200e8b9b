/* A rule's schema and check command. Each runs in a fresh sandbox with no network and no secrets,
 * in which /downloads is read-only. */
#pragma once

#include "protocol/collector.h"
#include "supervisor/run/state.h"

#define CHECK_NO_VALIDATOR "there is no validator"

struct check {
	struct child init;
	/* What it prints. */
	int output;
};

#define CHECK_NONE ((struct check){CHILD_NONE, -1})
#define AUTO_CHECK AUTO(check_close)

/* Reads the rules' schemas, and has the validator look at each. */
int check_prepare_schemas(struct run *run, struct error *err);

/* `path` lies under /downloads. For CHECK_SCHEMA it plays no part: `output` is then a socket, over
 * which the validator is given each file. */
int check_start(struct run *run, size_t rule, enum check_kind kind, const char *path,
                struct check *check, struct error *err);

/* The plan for a task of at most `seconds`. It starts in an empty home of its own, so that it finds
 * nothing relative to the payload's files. */
int check_make_plan(const struct run *run, cJSON *profile, uint64_t seconds, struct plan *plan,
                    struct error *err);

/* For any other short task in a sandbox. `input` is a path inside, or NULL if the task is to
 * read from `output` too. */
int check_launch(struct run *run, const struct plan *plan, const struct cgroup_group *group,
                 const char *input, struct check *check, struct error *err);

/* Returns its wait status. */
int check_finish(struct run *run, struct check *check, uint64_t deadline, struct error *err);

void check_close(struct check *check);
