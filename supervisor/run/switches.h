/* Two forms of the kill switch: stop files, and the control socket. */
#pragma once

#include "supervisor/run/state.h"

#define SWITCHES_NONE ((struct switches){.control = -1, .folders = {-1, -1}})

int switches_listen(struct run *run, struct error *err);

/* Refuses the run if a stop file exists already, or the stop mark has changed. Needs signals_block.
 */
int switches_open(struct run *run, struct error *err);

int switches_watch(struct run *run, struct error *err);
void switches_look_for_files(struct run *run);
void switches_close(struct switches *switches);
