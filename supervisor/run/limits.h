/* Notices which limits a run hits. The kernel enforces them. */
#pragma once

#include "supervisor/run/state.h"

int limits_watch(struct run *run, struct error *err);
void limits_look_at_scratch(struct run *run);

/* Takes the final figures once the sandbox is gone, and ends the run as `oom` if it was that. */
void limits_measure(struct run *run);

void limits_stop_watching(struct run *run);
void limits_free(struct limits *limits);

/* What a helper writes to a tmpfs is charged to the helpers' cgroup and cannot be reclaimed. If
 * `fd` is on one, this raises their memory limit by its size. */
int limits_allow_for(struct run *run, int fd, struct error *err);

/* The same for the caller's standard output and error, and the record. */
int limits_allow_for_destinations(struct run *run, struct error *err);

/* Puts usage and limits_hit into the result, and adds an event and a remark for each limit. */
void limits_report(struct run *run);
