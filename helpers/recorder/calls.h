/* Answers the system calls for which the payload's filter asks the recorder: each exec, and with
 * --explain each refusal. The answer is what the policy would have given. */
#pragma once

#include "helpers/recorder/programs.h"
#include "sandbox/seccomp/filter.h"

enum { CALLS_REMEMBERED = 1024 };

struct calls {
	struct filter policy;
	struct programs programs;
	/* Takes a line for the caller, or is -1. */
	int notices;
	bool named[CALLS_REMEMBERED];
};

int calls_read_policy(struct calls *calls, int fd, struct error *err);

/* Answers one waiting call. */
void calls_answer(struct calls *calls, int listener);

/* Gives the caller a line, unless it is behind with reading. Returns whether it did. */
bool calls_notify(const struct calls *calls, const char *line);
