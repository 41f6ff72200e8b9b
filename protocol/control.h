/* A run's control socket, on which other Paddock commands talk to its supervisor. Only root can
 * reach it. A connection carries one request. The reply has the same type, or is MESSAGE_FAILED
 * with an errno. Unless its comment says otherwise, a request's text says who asks. */
#pragma once

enum control_message {
	/* "QUESTION WHO" is the text, and CONTROL_FLAG says whether it is approved. */
	CONTROL_ANSWER = 2,
	/* CONTROL_FLAG says whether to freeze or to thaw. */
	CONTROL_PAUSE,
	/* The reply carries a socket, whose holder has control of the run. A byte on it gives
	 * control back, and answers a hand-over. Closing it only gives control back. */
	CONTROL_TAKE_OVER,
	/* The reply carries a file with the run's state as JSON. */
	CONTROL_STATUS,
	/* The reply carries a TCP socket of the payload's network namespace. */
	CONTROL_SOCKET,

	/* `paddock exec` sends this four times: with a file that has the working directory (or
	 * nothing), the variables and the command's words, each ending in a NUL, and then with each
	 * of its standard streams. It has the EXEC_ numbers, and its text is the value of --redact.
	 * If the client goes away, the command is killed. */
	CONTROL_EXEC,
	/* From that client: its terminal has a new size. */
	CONTROL_RESIZE,
	/* To that client: a line for its user. */
	CONTROL_NOTICE,
	/* To that client: the errno that the exec gave, and whether the root is an image; the path
	   that is at fault. */
	CONTROL_EXEC_FAILED,
	/* To that client: the command has ended. It has the EXITED_ numbers. */
	CONTROL_EXITED,
	/* Ends an open sandbox as a success. */
	CONTROL_CLOSE,
	/* The next three carry a file with JSON, which has "by". CONTROL_FLAG says that a job's
	 * submitter asks. */
	/* With "path", and for a copy inward "name". The reply carries the caller's end of the copy
	 * (transfer/frame.h). */
	CONTROL_COPY,
	/* The reply carries a stream with the workspace's patch, in the same frames. */
	CONTROL_DIFF,
	/* With the lists "allow" and "deny", and the flag "off". The reply comes once the gate has
	 * the new rules. */
	CONTROL_NETWORK,
	/* As CONTROL_ANSWER, from a job's submitter. */
	CONTROL_ANSWER_OWN,
	/* The connection becomes a channel of protocol/connection.h. CONTROL_FLAG says that a job's
	 * submitter asks. */
	CONTROL_CONNECT,
	/* From the client of an exec. CONTROL_FLAG says that the command only waits for its next
	 * input, and so is no use of the sandbox. */
	CONTROL_IDLE,
	/* As CONTROL_TAKE_OVER, from a job's submitter. */
	CONTROL_TAKE_OVER_OWN,
	/* The reply carries a file with the newest frame of --record. */
	CONTROL_FRAME,
	/* The text says what the caller does in the browser. A run with --record makes it an event.
	 */
	CONTROL_ACTION,
	/* Ends the warm-up of a pooled sandbox. The reply comes once it is frozen. */
	CONTROL_FREEZE,
	/* Makes a run of a pooled sandbox. The reply's text is the JSON that `paddock open` prints,
	 * and a CONTROL_NOTICE comes before it for each note. */
	CONTROL_TAKE,

	/* These have no reply: the connection stays open until the supervisor exits. Their numbers
	 * are fixed, so that a run can still be stopped after an upgrade. CONTROL_FLAG says that
	 * every run is being stopped. */
	CONTROL_STOP = 32,
	CONTROL_KILL = 33,
};

enum { CONTROL_FLAG };

enum {
	EXEC_TERMINAL,
	EXEC_RAW,
	EXEC_IS_DATA,
	/* A program reads standard error too, so the rule for standard output holds for both. */
	EXEC_ERRORS_ARE_DATA,
	EXEC_DETACHED,
	EXEC_TIMEOUT_MS,
	EXEC_VARIABLE_COUNT
};

enum {
	EXITED_STATUS,
	/* Processes that it has left behind still have the client's streams. */
	EXITED_OTHERS_REMAIN,
	EXITED_KILLER
};

enum killer { KILLER_NONE, KILLER_TIMEOUT, KILLER_MEMORY, KILLER_END_OF_RUN };

#define SUBMITTER_REDACTS_ALL "a job's submitter may give only --redact all, and not --raw"
