/* Names the system calls that the payload is refused. Its filter asks the recorder in place of
 * refusing, and the recorder answers what the policy would have. */
#pragma once

#include "sandbox/seccomp/filter.h"

enum { DENIALS_REMEMBERED = 1024 };

struct denials {
	struct filter policy;
	bool named[DENIALS_REMEMBERED];
};

int denials_read_policy(struct denials *denials, int fd, struct error *err);

/* Answers one waiting call. */
void denials_answer(struct denials *denials, int listener);
