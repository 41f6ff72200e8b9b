/* The channel between the supervisor and paddock-collector. The collector runs as the payload's
 * uid, and is the only part of Paddock that walks the payload's trees. Each has one task.
 *
 * Its settings: "redact"; "task"; "rules", the profile's outputs; "downloads_size" and
 * "debug_size"; "full_spans", with a list each for "downloads" and "workspace" of the times "from"
 * and "until" which that place may have been full; and if the run has one, "workspace", with its
 * "hidden" names, its "size" and when it "began_us". The tasks say what else they take. */
#pragma once

#include "protocol/helper.h"

#include <stdint.h>
#include <time.h>

enum collector_task {
	/* Once the payload is gone: judges its files, and copies those that pass. Flags:
	 * "succeeded" and "publishes". */
	TASK_JUDGE,
	/* After that: copies what has not been published. Flag: "publishes". */
	TASK_DEBUG,
	/* Reports the login's file, in COLLECTOR_TOP, as it would a summary. */
	TASK_LOGIN,
	/* As the payload starts: lists the host's folder of the workspace in COLLECTOR_LISTING. */
	TASK_LIST,
	/* While the payload lives, these serve COLLECTOR_STREAM; see transfer/frame.h. */
	/* Receives a copy of "name" at "path". With "makes_folder", that is a folder to be made. */
	TASK_COPY_IN,
	/* Sends "path", of at most "max_size". With "lands_as", it first moves to that name in
	 * /downloads. With "base_rules", each file must match one of that many first rules. */
	TASK_COPY_OUT,
	TASK_DIFF,
};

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
	/* From the collector: a path of the workspace, and "why" it is left out unless it is in
	 * conflict, as JSON. */
	COLLECTOR_PATCH_NOTE,
	/* From the collector: how many paths the patch has, how many of them are in conflict, and
	 * how many are left out. */
	COLLECTOR_PATCHED,
	/* From the collector. The reply carries the stage, when no other collector has it. */
	COLLECTOR_STAGE,
	/* From the collector: the fields of a copy's event, as JSON. */
	COLLECTOR_COPIED,
	/* From the collector: why the outputs are rejected, or no text. What it has copied for
	 * publication is then complete. */
	COLLECTOR_VERDICT,
};

/* No output may have the first name, nor in a run with a workspace the second. */
#define MANIFEST_FILE "manifest.json"
#define PATCH_FILE "workspace.patch"

enum {
	COLLECTOR_DOWNLOADS = HELPER_FIRST_OWN_FD,
	COLLECTOR_DEBUG,
	/* The sandbox's root, or the login's folder. */
	COLLECTOR_TOP,
	COLLECTOR_STREAM,
	/* The workspace: its tmpfs, the overlay, the host's folder, and what that had at first. */
	COLLECTOR_CHANGES,
	COLLECTOR_VIEW,
	COLLECTOR_SOURCE,
	COLLECTOR_LISTING,
	/* With "has_guest": a socket on which a virtual machine serves a copy (transfer/inside.h).
	 */
	COLLECTOR_GUEST,
	COLLECTOR_FD_END
};

enum check_kind { CHECK_SCHEMA, CHECK_COMMAND };

enum destination { DESTINATION_OUT, DESTINATION_DEBUG, DESTINATIONS };

enum {
	COLLECTOR_MAX_MATCHED = 10000,
	COLLECTOR_MAX_IGNORED = 1000,
	COLLECTOR_MAX_PATCH_NOTES = 1000,
	COLLECTOR_MAX_SUMMARY_SIZE = 65536,
};

/* A time as "full_spans" has it. */
static inline double collector_time_ms(struct timespec time)
{
	int64_t whole = time.tv_sec * 1000 + time.tv_nsec / 1000000;
	return (double)whole;
}
