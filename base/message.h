/* Messages between Paddock's processes, over SOCK_SEQPACKET: a type, a few numbers, a bounded text
 * and at most one descriptor. Each receiver decides which types it takes from which sender. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum message_type {
	/* From any child. text: why it cannot go on. */
	MESSAGE_FAILED = 1,
	/* To init: every control outside the sandbox is in place. */
	MESSAGE_GO,
	/* From the payload's process before its exec, and on to the recorder. fd: the seccomp
	 * listener, if there is one. */
	MESSAGE_STARTING,
	/* From the payload's process. number[0]: errno. text: the path that is at fault. */
	MESSAGE_EXEC_FAILED,
	/* From init. number[0]: the payload's wait status. */
	MESSAGE_EXITED,
	/* From init, before a failure's MESSAGE_EXITED: a look-up or a connection had nowhere to
	   go. */
	MESSAGE_NO_ROUTE,
	/* From init: its own deadline has passed. To init: number[0] ms from now is the new one. */
	MESSAGE_BACKSTOP,
	/* To a helper: finish the work in hand and exit. */
	MESSAGE_FINISH,
	/* To the gate: reset every connection and exit. */
	MESSAGE_CUT,
	/* From the recorder: nobody reads the payload's terminal any more. */
	MESSAGE_UNREAD,
	/* With the gate; see protocol/gate.h. */
	MESSAGE_TRAFFIC,
	MESSAGE_LIMIT,
	MESSAGE_SOCKET,
	MESSAGE_LISTENER,
	MESSAGE_AUTHORITY,
	MESSAGE_CALL,
	MESSAGE_SPENT,
	MESSAGE_HOLD,
	MESSAGE_QUESTION,
	MESSAGE_WITHDRAW,
	/* To the gate, and on the control socket with "ID WHO" as the text. number[1]: approved. */
	MESSAGE_ANSWER,
	/* With the recorder; see protocol/recorder.h. */
	MESSAGE_PROGRAM,
	MESSAGE_NOTICE,
	MESSAGE_BROWSER,
	/* From the collector; see protocol/collector.h. */
	MESSAGE_CHECK,
	MESSAGE_CREATE,
	MESSAGE_OUTPUT,
	MESSAGE_SUMMARY,
	MESSAGE_VERDICT,
	/* From a helper. number[0]: how many secrets it has removed so far; see also recorder.h. */
	MESSAGE_REDACTED,
	/* From PID 1. fd: a read-only clone of /downloads. */
	MESSAGE_DOWNLOADS,
	/* From PID 1. fd: the payload's user namespace. */
	MESSAGE_USER_NAMESPACE,
	/* On the control socket. text: who asks. */
	MESSAGE_STOP,
	MESSAGE_KILL,
	/* number[0]: whether to freeze or to thaw. */
	MESSAGE_PAUSE,
	/* The reply has a file with the run's state as JSON. */
	MESSAGE_STATUS,
	/* See supervisor/control/sessions.h. */
	MESSAGE_EXEC,
	MESSAGE_RESIZE,
	/* From a helper. number[0]: how many more events it has counted and not sent. */
	MESSAGE_UNREPORTED,
};

/* The number that says when init or the payload's process sent a message. */
enum { MESSAGE_SENT_US = 1 };

enum { MESSAGE_TEXT_SIZE = 8192 };

struct message {
	int64_t type;
	int64_t number[8];
	char text[MESSAGE_TEXT_SIZE];
};

/* A connected, close-on-exec pair. */
int message_pair(int pair[2], struct error *err);

/* Sends `message`, and `fd` with it unless that is negative. */
int message_send(int socket, const struct message *message, int fd);

/* Sends a message with one number and a text, which is cut to fit. */
int message_post(int socket, enum message_type type, int64_t number, const char *text);

/* Returns 1 for a message, 0 at the end, or a negative errno: -EAGAIN if `flags` has MSG_DONTWAIT
 * and nothing waits, -EBADMSG for a malformed one. With `fd` NULL, a descriptor is malformed. */
int message_receive(int socket, struct message *message, int *fd, int flags);

/* Reports `err` to the supervisor and exits. For a child that must not go on. */
_Noreturn void message_fail(int socket, const struct error *err);
