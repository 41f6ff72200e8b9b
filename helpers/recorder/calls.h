/* Answers the payload's seccomp notifications: each exec, and with --explain each denied system
 * call. The answer is what the policy would have given. */
#pragma once

#include "helpers/recorder/programs.h"
#include "sandbox/seccomp/filter.h"

/* An ioctl of Linux 6.6. */
#define CALLS_SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)

enum { CALLS_REMEMBERED = 1024 };

struct calls {
	struct filter policy;
	struct programs programs;
	/* The listener is a socket, on which a guest's calls come one at a time (arguments.h). */
	bool are_relayed;
	/* A pipe for notices to the caller, or -1. */
	int notices;
	/* By system call number: its denial has been reported. */
	bool named[CALLS_REMEMBERED];
};

int calls_read_policy(int fd, struct filter *policy, struct error *err);
struct calls calls_make(struct filter policy, const cJSON *settings, struct redactor *redactor);
void calls_listen(struct calls *calls, int listener);

/* Answers one waiting call. Returns false if no more can come. */
bool calls_answer(struct calls *calls, int listener);

/* Sends the caller a notice. Returns false, and drops it, if the pipe is full. */
bool calls_notify(const struct calls *calls, const char *line);
