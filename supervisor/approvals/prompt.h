/* A question on the controlling terminal. While it is open the recorder is suspended, so that
 * nothing of the payload's is drawn and nothing that is typed reaches it. */
#pragma once

#include "supervisor/run/recorder.h"

struct prompt {
	/* The payload's. */
	struct recorder *recorder;
	/* The terminal while a question is open on it, or -1; and its modes before that. */
	int fd;
	struct termios modes;
};

/* False if there is no terminal, or the run is in its background. */
bool prompt_open(struct prompt *prompt, const char *text);

/* Once the terminal is readable: 1 for yes, 0 for anything else, -EAGAIN for nothing yet. */
int prompt_read(const struct prompt *prompt);

/* Asks again, after an answer that came too soon to be meant for this question. */
void prompt_repeat(const struct prompt *prompt);

/* Does nothing if none is open. */
void prompt_close(struct prompt *prompt, const char *outcome);
