/* The gate's I/O runs on one libuv loop in one thread. Each connection starts as a task: a
 * coroutine with a stack of its own, which yields to the loop whenever it waits. So the code for a
 * connection reads from top to bottom, and needs no locks. A task reads and writes streams
 * (stream.h), which wrap non-blocking sockets (socket.h). Once nothing more needs checking, it
 * hands both sockets to a tunnel (tunnel.h) and ends. Meters (meter.h) count the bytes. */
#pragma once

#include "gate/io/socket.h"

#include <stdint.h>

#define TASK_FOREVER UINT64_MAX

struct task;

struct tasks {
	uv_loop_t *loop;
	/* Finished tasks, whose stacks are used again. */
	struct task *spare;
	unsigned spare_count;
};

struct task_interest {
	struct socket *socket;
	int events;
};

typedef void task_function(struct task *task, void *argument);

/* Runs `function` until it first waits. False if there is no memory for a stack. */
bool task_spawn(struct tasks *tasks, task_function *function, void *argument);

/* The deadline that lies `milliseconds` ahead. */
uint64_t task_deadline(const struct task *task, uint64_t milliseconds);

/* Returns the index of an interest that is ready, -ETIMEDOUT, or -EINTR after task_wake. An
 * interest with no socket is skipped. */
int task_wait(struct task *task, const struct task_interest *interests, size_t count,
              uint64_t deadline);
int task_wait_for(struct task *task, struct socket *socket, int events, uint64_t deadline);

/* Ends another task's wait, on the loop's next turn. */
void task_wake(struct task *task);

/* Yields to the loop now and then. Call this in a loop that might never have to wait. */
void task_maybe_yield(struct task *task);
