/* The front's side of a paddock-recorder. The payload has one, and so has each `paddock exec`. This
 * part records the programs and browsers that it reports, and tells its owner the rest. */
#pragma once

#include "protocol/recorder.h"
#include "supervisor/run/channel.h"
#include "supervisor/run/context.h"
#include "supervisor/run/streams.h"

struct recorder;

struct recorder_hooks {
	/* Nobody reads the command's terminal any more. */
	void (*unread)(void *owner);
	void (*failed)(void *owner, const char *why);
	/* The recorder has exited. The owner may free it now. */
	void (*ended)(void *owner, struct child_end end);
	/* These two are NULL but for `paddock exec`. The command has left processes behind. */
	void (*stays)(void *owner);
	/* Nothing of the command is left, and the recorder waits for another. The owner may free
	 * it. */
	void (*done)(void *owner);
};

struct recording {
	const struct list *command;
	struct streams *streams;
	bool raw;
	/* What is hidden on standard output, and with the flag on standard error too. */
	enum redaction redaction;
	bool errors_are_data;
	/* The record's log and its tail. Both are -1 for `paddock exec`, whose output is not
	 * logged. */
	int log, log_tail;
	/* Where the processes that the command leaves behind write, in place of the caller; or -1.
	 */
	int late;
};

/* How many secrets were hidden; see RECORDER_REDACTED. */
struct redaction_counts {
	uint64_t in_log, on_stdout, kept, on_stderr;
};

struct recorder *recorder_new(const struct run_context *context, const struct recorder_hooks *hooks,
                              void *owner);

/* Only for a recorder that waits for a command. */
void recorder_change_owner(struct recorder *recorder, const struct recorder_hooks *hooks,
                           void *owner);

/* Ends the process if need be. */
void recorder_free(struct recorder **recorder);

/* Starts a process that waits for a session's command. */
int recorder_start_waiting(struct recorder *recorder, struct error *err);

/* Uses the waiting process if there is one. The recorder takes over the ends of the streams. */
int recorder_start(struct recorder *recorder, const struct recording *recording, struct error *err);

struct channel *recorder_channel(struct recorder *recorder);
bool recorder_is_alive(const struct recorder *recorder);
struct redaction_counts recorder_counts(const struct recorder *recorder);

/* Sends RECORDER_LISTEN or RECORDER_FINISH. `fd` may be -1. */
void recorder_tell(struct recorder *recorder, enum recorder_message type, int fd);

/* Sends the context's redaction to a recorder that has started with another. */
int recorder_send_secrets(struct recorder *recorder, struct error *err);
bool recorder_lacks_secrets(const struct recorder *recorder);

/* Has a line shown to the caller, unless the recorder is suspended or behind. */
void recorder_show(struct recorder *recorder, const char *line);

/* While it is suspended, nothing of the command's is drawn and nothing that is typed reaches it. */
void recorder_suspend(struct recorder *recorder, bool suspended);
void recorder_kill(struct recorder *recorder);

/* Waits for its end without the loop, for as long as it says something every `timeout_ms`. */
void recorder_await_end(struct recorder *recorder, int timeout_ms);
