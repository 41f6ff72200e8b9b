/* What stops a run besides a signal and the control socket: a stop file that appears, the end of a
 * job's caller, and a `stop --all` that came while the run was too young to be listed. */
#pragma once

#include "supervisor/run/context.h"

#include <signal.h>

/* The kernel sends this when the folder of a stop file changes. */
#define SIGNAL_STOP_FILE SIGIO

struct stop_triggers;

struct stop_triggers *stop_triggers_new(const struct run_context *context);
void stop_triggers_free(struct stop_triggers **triggers);

/* Stores the paths of the stop files in `files`, which must outlast the part. Refuses the run if
 * one exists already, or if the stop mark has changed. Needs root, and the signals blocked. */
int stop_triggers_watch(struct stop_triggers *triggers, char *files[STOP_FILES], struct error *err);

/* For when the front has changed its uid. Unless the watches were root's, the kernel sends their
 * signal only to the uid that owns them. */
int stop_triggers_follow_uid(struct stop_triggers *triggers, struct error *err);

/* Stops the run, and fails, if every run has been told to stop since it began. */
int stop_triggers_check_mark(const struct run_context *context, struct error *err);

/* For SIGNAL_STOP_FILE. */
void stop_triggers_look_for_files(struct stop_triggers *triggers);
