/* Which runs a console may see and act on: all, a submitter's, or one attempt of one run. */
#pragma once

#include "supervisor/cli/options.h"
#include "supervisor/control/socket.h"
#include "supervisor/record/record.h"

struct scope {
	/* Under `paddock own`, the submitter. Otherwise 0. */
	uid_t only_of;
	/* NULL unless the console is for one run. The rest is about that run, and is fixed when the
	 * console starts, so that its link gives no right over a later run with the same id. */
	const char *id;
	struct record record;
	uint64_t attempt;
	bool is_live;
	struct control_target target;
};

#define AUTO_SCOPE AUTO(scope_close)
#define SCOPE_NONE ((struct scope){.record = RECORD_NONE})

/* The first operand, if there is one, names the run. */
int scope_open(struct scope *scope, const struct arguments *arguments, struct error *err);
void scope_close(struct scope *scope);

/* Returns the folder of an attempt of the run `id`. Attempt 0 is the last. */
int scope_open_attempt(const struct scope *scope, const char *id, uint64_t attempt,
                       struct error *err);
int scope_find_live(const struct scope *scope, const char *id, struct control_target *target,
                    struct error *err);
