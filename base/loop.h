/* An event loop, on libuv. Each callback gets the object that owns it. Timers last until they are
 * freed, or the loop is closed. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct loop;
struct timer;

typedef void loop_callback(void *owner);
typedef void loop_fd_callback(void *owner, int fd);

int loop_open(struct loop **loop, struct error *err);

/* Has `settle` called after every other callback has returned. */
void loop_after_each(struct loop *loop, loop_callback *settle, void *owner);

/* Calls back whenever `fd` is readable. The descriptor must stay open until loop_forget. */
int loop_watch(struct loop *loop, int fd, loop_fd_callback *ready, void *owner, struct error *err);
void loop_forget(struct loop *loop, int fd);
/* The same, and makes `fd` block again, which it does not once it has been watched. */
void loop_release(struct loop *loop, int fd);

/* Waits until something happens, and handles it. */
void loop_turn(struct loop *loop);

/* Handles whatever has happened, and does not wait. */
void loop_catch_up(struct loop *loop);

/* A descriptor that is readable while a watched one is. */
int loop_descriptor(const struct loop *loop);

void loop_close(struct loop **loop);

/* A timer that is not running. */
struct timer *timer_new(struct loop *loop, loop_callback *due, void *owner);

/* Starts the timer, unless it is running already. */
void timer_start(struct timer *timer, uint64_t milliseconds);
void timer_stop(struct timer *timer);
/* Takes NULL too. */
void timer_free(struct timer **timer);
bool timer_is_running(const struct timer *timer);
