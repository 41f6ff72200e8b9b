/* Sums over every run of a state directory. Those of pruned records are kept, so no sum falls. */
#pragma once

#include "base/json.h"

enum retry_refusal { RETRY_DONE, RETRY_RUNNING, RETRY_CONFLICT, RETRY_REFUSALS };

/* The bounds, in seconds, under which "durations" counts the runs. */
enum { TOTALS_BOUNDS = 9 };
extern const char *const totals_bounds[TOTALS_BOUNDS];

/* A retry that started nothing has no record of its own. */
void totals_count_retry(const char *state_dir, enum retry_refusal why);

/* The sums of the pruned records. While it is open, nobody else prunes or reads. */
struct totals {
	int lock;
	/* Objects of counts, "reasons", "durations", "blocks", "limits" and "retries"; and "sums".
	 */
	cJSON *value;
};

#define TOTALS_NONE ((struct totals){.lock = -1})
#define AUTO_TOTALS AUTO(totals_close)

int totals_open(struct totals *totals, const char *state_dir, struct error *err);

/* Adds each finished attempt of the record whose directory is `dir`. */
int totals_add_record(struct totals *totals, int dir, struct error *err);
void totals_add_retries(struct totals *totals);
int totals_store(const struct totals *totals, struct error *err);
void totals_close(struct totals *totals);
