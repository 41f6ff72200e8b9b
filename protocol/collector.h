/* paddock-collector looks at what the payload has left, once no process of it remains. It runs as
 * the payload's uid, and is the only part of Paddock that walks those trees.
 *
 * Settings: "uid"; "redact"; "rules", the profile's outputs; "succeeded"; "publishes"; "debugs";
 * "downloads_size" and "debug_size"; and "full_spans", the times "from" and "until" which
 * /downloads may have been full. With "debugs" it only copies what was not published.
 *
 * It asks, and waits for the answer:
 *   MESSAGE_CHECK (a rule's index, an enum check_kind; a path) gets a pipe with the check's output,
 *     and then MESSAGE_EXITED with its wait status. One validator serves all schemas and files, so
 *     for CHECK_SCHEMA it gets a socket; see supervisor/outputs/validate.py.
 *   MESSAGE_CREATE (an enum destination; a path) gets a new file.
 * It tells:
 *   MESSAGE_OUTPUT, with one entry of the result's "outputs" as JSON.
 *   MESSAGE_SUMMARY, with the next piece of the summary's JSON.
 *   MESSAGE_VERDICT, with why the outputs are rejected, or no text. What it has copied for
 *     publication is then complete.
 *   MESSAGE_UNREPORTED, with how many files it could not copy for debugging.
 *   MESSAGE_NOTICE, with a phrase for the closing line.
 *   MESSAGE_REDACTED. */
#pragma once

#include "protocol/helper.h"

#include <stdint.h>
#include <time.h>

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
