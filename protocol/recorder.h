/* The channel between the supervisor and paddock-recorder. The recorder stands between the
 * payload's standard streams and the caller's, which are its own descriptors 0 to 2. It also
 * answers the payload's seccomp listener, and so sees each program that starts.
 *
 * Its settings are "redact", and those of a command: "command"; "redact_stdout", an enum redaction;
 * "log_size"; "browser"; and the flags "terminal", "raw", "has_input", "separate_errors",
 * "errors_are_data", "explain", "require_browser_sandbox", "hands_over" and "session", which is for
 * `paddock exec`. "to_terminal" has a bit for each of the caller's descriptors that is a terminal.
 *
 * A recorder that starts with no "command", or has sent RECORDER_DONE, waits for RECORDER_NEXT. */
#pragma once

#include "protocol/helper.h"

#include <stdint.h>

/* The comment on each message lists its numbers in order, and then its text. */
enum recorder_message {
	/* To the recorder. It carries the seccomp listener, or the socket that stands for a
	   guest's. */
	RECORDER_LISTEN = 2,
	/* To a recorder with "explain": a line to show to the caller. */
	RECORDER_NOTICE,
	/* To the recorder: the command has ended, so write the rest and exit. */
	RECORDER_FINISH,
	/* From a session's recorder, after that: the command has left processes behind, so it
	   stays. */
	RECORDER_STAYS,
	/* From the recorder: the fields of an exec event, as JSON. */
	RECORDER_PROGRAM,
	/* From the recorder: whether a browser's own sandbox is on, and whether it is Firefox. */
	RECORDER_BROWSER,
	/* From the recorder: the log has lost its first byte to limits.log. */
	RECORDER_LOG_FULL,
	/* From the recorder: nobody reads the payload's terminal any more. */
	RECORDER_UNREAD,
	/* From the recorder, at the end: how many exec events it has only counted. */
	RECORDER_UNREPORTED,
	/* From the recorder, at the end: the REDACTED_ numbers below. */
	RECORDER_REDACTED,
	/* To the recorder: it carries a file with a new "redact". The recorder replies with the
	 * same type once it hides those secrets. */
	RECORDER_SECRETS,
	/* From a session's recorder, in place of its exit: nothing of the command is left. */
	RECORDER_DONE,
	/* To a waiting recorder. A pack follows, with the settings of a session's command, the
	 * caller's three streams, the command's three, and RECORDER_LATE. */
	RECORDER_NEXT,
};

enum {
	RECORDER_INPUT = HELPER_FIRST_OWN_FD,
	RECORDER_OUTPUT,
	RECORDER_ERRORS,
	/* The payload's seccomp filter as the policy has it. */
	RECORDER_POLICY,
	/* Neither is open with "session". */
	RECORDER_LOG,
	RECORDER_LOG_TAIL,
	/* With "hands_over": where the output of the processes that a command has left behind goes.
	 */
	RECORDER_LATE,
	RECORDER_FD_END,
};

/* What is hidden on the caller's standard output. */
enum redaction { REDACT_ALL, REDACT_DECLARED, REDACT_NONE };

/* The numbers of RECORDER_REDACTED: how many secrets were hidden from the log, and of those on
 * standard output, how many were replaced there and how many were kept. The last is how many were
 * replaced on standard error. */
enum { REDACTED_IN_LOG, REDACTED_ON_STDOUT, REDACTED_BUT_KEPT, REDACTED_ON_STDERR };

/* The log and its tail; supervisor/record/log.h says how they fit together. */
#define LOG_FILE "output.log"
#define LOG_TAIL_FILE "output.tail"

/* The ring has half of the limit, and at most this. */
enum { LOG_MAX_TAIL = 1 << 20 };

/* The file of the ring. It is empty until the head is full. */
struct log_tail {
	/* How many bytes have followed the head. Byte N is at N modulo the size of the ring. */
	uint64_t total;
	char ring[];
};
