/* One run, from its options to its result.
 *
 * A run passes through the phases of sink.h. While it is PREPARING, the front is root: it makes the
 * plan, claims the id, takes a lease, and tells the monitor what the run consists of. Everything
 * that can be refused is checked before the record is begun, and all that is made on the host is
 * written down before it is made. Then the front seals the monitor and gives up root. lifecycle.h
 * takes the payload from its start to its end, the outputs are collected, and the result is
 * written.
 *
 * run.c has the order of the steps, and parts.c puts the parts together. Each part keeps its own
 * state, and reports upward through the sink. */
#pragma once

#include "supervisor/run/options.h"

/* Both report the ending and return Paddock's exit status. The process may have no root afterwards.
 */
int run_perform(const struct run_options *options);
int run_refuse(const struct run_options *options, const struct error *err);
