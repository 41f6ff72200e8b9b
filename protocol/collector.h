/* The channel between the supervisor and paddock-collector. The collector looks at what the payload
 * has left, once no process of the payload remains. It runs as the payload's uid, and is the only
 * part of Paddock that walks those trees.
 *
 * Its settings: "redact"; "rules", the profile's outputs; the flags "succeeded", "publishes" and
 * "debugs"; "downloads_size" and "debug_size"; and "full_spans", the times "from" and "until" which
 * /downloads may have been full. With "debugs" it only copies what was not published. */
#pragma once

#include "protocol/helper.h"

#include <stdint.h>
#include <time.h>

/* The comment on each message lists its numbers in order, and then its text. */
enum collector_message {
	/* From the collector: a rule's index and an enum check_kind; a path. The reply carries a
	 * pipe with the check's output. One validator serves all schemas and files, so for
	 * CHECK_SCHEMA it carries a socket; see supervisor/outputs/validate.py. */
	COLLECTOR_CHECK = 2,
	/* To the collector, once that check has ended: its wait status. */
	COLLECTOR_CHECKED,
	/* From the collector: an enum destination; a path. The reply carries a new file. */
	COLLECTOR_CREATE,
	/* From the collector: one entry of the result's "outputs", as JSON. */
	COLLECTOR_OUTPUT,
	/* From the collector: the next piece of the summary's JSON. */
	COLLECTOR_SUMMARY,
	/* From the collector: a phrase for the closing line. */
	COLLECTOR_REMARK,
	/* From the collector: how many files it could not copy for debugging. */
	COLLECTOR_SKIPPED,
	/* From the collector: how many secrets it has removed from what it reports. */
	COLLECTOR_REDACTED,
	/* From the collector: why the outputs are rejected, or no text. What it has copied for
	 * publication is then complete. */
	COLLECTOR_VERDICT,
};

/* No output may have this name. */
#define MANIFEST_FILE "manifest.json"

enum { COLLECTOR_DOWNLOADS = HELPER_FIRST_OWN_FD, COLLECTOR_DEBUG };

enum check_kind { CHECK_SCHEMA, CHECK_COMMAND };

enum destination { DESTINATION_OUT, DESTINATION_DEBUG, DESTINATIONS };

enum {
	COLLECTOR_MAX_MATCHED = 10000,
	COLLECTOR_MAX_IGNORED = 1000,
	COLLECTOR_MAX_SUMMARY_SIZE = 65536,
};

/* A time as "full_spans" has it. */
static inline double collector_time_ms(struct timespec time)
{
	int64_t whole = time.tv_sec * 1000 + time.tv_nsec / 1000000;
	return (double)whole;
}
