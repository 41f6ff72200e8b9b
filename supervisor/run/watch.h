/* Descriptors and timers in a run's loop. They last until watch_close_all. */
#pragma once

#include "supervisor/run/state.h"

typedef void watch_callback(struct run *run);

int watch_open(struct run *run, struct error *err);

/* Calls back whenever `fd` is readable. It must stay open until watch_forget. */
int watch_fd(struct run *run, int fd, watch_callback *ready, struct error *err);
void watch_forget(struct run *run, int fd);

/* A timer that is not running. */
uv_timer_t *watch_timer(struct run *run, watch_callback *due);

/* Starts the timer unless it is running already. */
void watch_arm(uv_timer_t *timer, uint64_t milliseconds);

void watch_close_all(struct run *run);
