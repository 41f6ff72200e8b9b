/* Notices which limits a run hits. The kernel enforces them. */
#pragma once

#include "supervisor/run/state.h"

int limits_watch(struct run *run, struct error *err);
void limits_look_at_scratch(struct run *run);

/* Takes the final figures once the sandbox is gone, and ends the run as `oom` if it was that. */
void limits_measure(struct run *run);

void limits_stop_watching(struct run *run);

/* Puts usage and limits_hit into the result, and adds an event and a remark for each limit. */
void limits_report(struct run *run);
