/* Notes each program that the payload asks to run. The arguments are read from its memory, where
 * another of its threads could change them before the kernel reads them. */
#pragma once

#include "policy/redact/redact.h"

#include <linux/seccomp.h>

struct programs {
	const cJSON *settings;
	struct redactor *redactor;
	/* The seccomp policy lets Firefox make the namespaces of its own sandbox. */
	bool suits_firefox;
	bool any_started;
	uint64_t count;
	/* Whether a browser has been reported with its sandbox off, and with it on. */
	bool reported[2];
};

struct program_call {
	char *path;
	struct list arguments;
	bool complete;
};

/* Reads the call while its process waits. Returns whether it may go on. */
bool programs_read(struct programs *programs, const struct seccomp_notif *call,
                   struct program_call *read);

/* Reports the call, and frees it. Calls beyond what the record would keep are only counted. */
void programs_report(struct programs *programs, struct program_call *read);

/* Reports how many those were. */
void programs_report_rest(const struct programs *programs);
