/* The supervisor's signals, which it reads from a signalfd. */
#pragma once

#include "supervisor/run/state.h"

/* The kernel sends these when a watched directory changes. */
#define SIGNAL_STOP_FILE SIGIO
#define SIGNAL_SCRATCH SIGURG

/* From here on, signals wait for the loop. */
int signals_block(struct run *run, struct error *err);

int signals_watch(struct run *run, struct error *err);

/* Handles those that are waiting. */
void signals_take(struct run *run);
