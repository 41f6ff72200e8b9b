/* Takes a payload from its start to its end. It moves the run from STARTING to COLLECTING, keeps
 * its deadline, and carries out each request to stop.
 *
 * A stop first cuts the network, and waits until the gate is gone. Only then does the payload get
 * its signal, so that its last moments cannot send anything. After the grace it is killed. A
 * payload that has not started yet or waits in a pool, or a stop that gives no grace, is killed at
 * once. When the sandbox is gone, the recorder and the gate pass on what is left; after a stop they
 * have half a second for that.
 *
 * An open sandbox has no payload to end it. Closing it is its successful end. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/run/sink.h"

struct lifecycle;

/* What the lifecycle needs of the run's other parts. Each gets the owner. */
struct lifecycle_hooks {
	/* The command is being executed. `listener` is its seccomp listener, or -1. */
	void (*started)(void *owner, int listener);
	/* The sandbox is gone. */
	void (*ended)(void *owner);
	/* Ends the network: at once, or after what the payload has sent has passed. */
	void (*end_network)(void *owner, bool at_once);
	bool (*has_network)(void *owner);
	/* Saves what the browser of --cdp has, while the sandbox still lives. The sandbox gets its
	 * signal once there is no such browser. */
	void (*end_browser)(void *owner, bool is_stop);
	bool (*has_browser)(void *owner);
	bool (*has_output)(void *owner);
	/* The caller has not read the last of the output in time. */
	void (*drop_output)(void *owner);
	/* Comes outside every callback, and so may turn the loop itself. */
	void (*after_turn)(void *owner);
};

struct lifecycle_spec {
	struct loop *loop;
	struct sink *sink;
	uint64_t time_ms, grace_ms;
	/* How long the sandbox may take to start its command. If this is not 0, the clock starts
	 * then. */
	uint64_t start_ms;
	/* How long the clock may stand still in all. */
	uint64_t allowance_ms;
	/* An OOM kill does not end the run. */
	bool is_open;
	const struct lifecycle_hooks *hooks;
	void *owner;
};

/* From here on, a request to stop is acted on after each callback of the loop. */
struct lifecycle *lifecycle_new(const struct lifecycle_spec *spec);
void lifecycle_free(struct lifecycle **lifecycle);

/* Starts `sandbox`, whose command then waits. A gated one adds to `listeners`. */
int lifecycle_start(struct lifecycle *lifecycle, struct sandbox *sandbox,
                    const struct sandbox_command *command, struct listeners *listeners,
                    struct error *err);

/* Lets the command go unless the run has been stopped, and returns when the phase is COLLECTING. */
void lifecycle_supervise(struct lifecycle *lifecycle);

/* The started sandbox while it exists, or NULL. */
struct sandbox *lifecycle_sandbox(const struct lifecycle *lifecycle);

const struct outcome *lifecycle_outcome(const struct lifecycle *lifecycle);
uint64_t lifecycle_time_left_ms(const struct lifecycle *lifecycle);
/* Gives the sandbox a new deadline, which is `time_ms` from now. */
void lifecycle_restart_clock(struct lifecycle *lifecycle, uint64_t time_ms);

/* Ends an open sandbox as a success. Its commands get SIGTERM, and the grace. */
int lifecycle_close(struct lifecycle *lifecycle, struct error *err);
bool lifecycle_is_closing(const struct lifecycle *lifecycle);
/* Passes a signal on to the payload, if that is running. */
void lifecycle_signal(struct lifecycle *lifecycle, int number);

/* Freezes or thaws the payload. Does nothing if it is so already. */
int lifecycle_pause(struct lifecycle *lifecycle, bool paused, struct error *err);
bool lifecycle_is_paused(const struct lifecycle *lifecycle);

/* Reads the usage, and stops a run that is not open if the kernel has killed for memory. Returns
 * whether it has stopped it.
 */
bool lifecycle_look_for_oom(struct lifecycle *lifecycle);

/* The payload can be gone before its init has said so, so this may wait a moment for that. */
bool lifecycle_is_ending(const struct lifecycle *lifecycle);
