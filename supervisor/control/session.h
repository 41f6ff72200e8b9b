/* One command that joins a running sandbox: that of a `paddock exec`, or a service such as the
 * browser of --cdp. It has a cgroup and a recorder of its own.
 *
 * Its client hears of the command's end once the output is written. The session lasts until the
 * processes that the command has left behind are gone too. A timeout, an OOM kill and the loss of
 * the client each end all of them at once. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "protocol/recorder.h"
#include "supervisor/control/spare.h"
#include "supervisor/run/console.h"
#include "supervisor/run/context.h"
#include "supervisor/run/lifecycle.h"

struct session;

/* What the owner of a service sees of it. */
struct service {
	/* For messages, such as "the browser". */
	const char *name;
	/* What it leaves behind is the service, and must stay. */
	bool forks;
	/* NULL unless its command is running. */
	struct session *session;
	/* How its command has ended, if not with status 0. Otherwise empty. */
	struct error failure;
};

struct session_request {
	struct list words, variables;
	/* May be NULL. */
	char *workdir;
	/* The caller's streams. Without them, the output goes to the log of an open sandbox. */
	int streams[3];
	bool terminal, raw;
	/* The caller's standard output, or standard error, is data; see run/redaction.h. */
	bool is_data, errors_are_data;
	enum redaction redaction;
	/* The client is answered once the command has started. */
	bool is_detached;
	uint64_t timeout_ms;
	/* NULL for `paddock exec`. */
	struct service *service;
};

#define SESSION_REQUEST_NONE ((struct session_request){.streams = {-1, -1, -1}})

/* What all of a run's sessions share. */
struct session_host {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	const struct console *console;
	struct spare *spare;
	/* Started whenever a session has ended. */
	struct timer *after_session;
};

void session_request_free(struct session_request *request);

/* Takes over the request, and after a success `*client`, which may be -1. `*entry` has the session
 * until that frees itself. */
int session_start(const struct session_host *host, struct session **entry,
                  struct session_request *request, int *client, struct error *err);
/* Reads the client's CONTROL_IDLE messages that the loop has not got to yet. */
void session_take_idle_reports(struct session *session);
struct recorder *session_recorder(const struct session *session);
/* Whether it is a caller's command that is at work. */
bool session_is_running(const struct session *session);
/* Ends the command if an OOM kill has hit it. Returns whether that is news. */
bool session_look_for_oom(struct session *session);
/* Kills all its processes. */
void session_kill(struct session *session);
/* Once the sandbox is gone: lets the recorder write what it has, and frees the session. */
void session_end(struct session *session);
