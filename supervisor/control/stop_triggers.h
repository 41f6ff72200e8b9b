/* Two forms of the kill switch: stop files, and the control socket. */
#pragma once

#include "supervisor/run/state.h"

#define STOP_TRIGGERS_NONE ((struct stop_triggers){.control = -1, .folders = {-1, -1}})

int stop_triggers_listen(struct run *run, struct error *err);

/* Refuses the run if a stop file exists already, or the stop mark has changed. Needs signals_block.
 */
int stop_triggers_open(struct run *run, struct error *err);

int stop_triggers_watch(struct run *run, struct error *err);
void stop_triggers_look_for_files(struct run *run);
void stop_triggers_close(struct stop_triggers *stop_triggers);
