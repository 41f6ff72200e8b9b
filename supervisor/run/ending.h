#pragma once

#include "supervisor/run/state.h"

/* Removes secrets from the detail of `run->ending`. */
void ending_redact(struct run *run);

/* Completes the result, stores it, prints the closing line, and returns Paddock's exit status. */
int ending_report(struct run *run);

/* Prints the plan's notes, before the payload starts. */
void ending_say_notes(const struct run *run);

/* Ends the run as already_done. The detail says what was not compared with the earlier attempt. */
void ending_set_done(struct run *run);
