/* paddock-recorder stands between the payload's streams and the caller's, which are its own 0 to 2,
 * and answers the payload's seccomp listener.
 *
 * Settings: "uid"; "redact"; "redact_stdout", an enum redaction; "log_size"; "browser"; "command",
 * unless the first exec has passed; and the flags "input", "terminal", "raw", "separate_errors",
 * "explain" and "require_browser_sandbox". "to_terminal" has a bit for each of the caller's
 * descriptors that is one.
 *
 * With "explain", it passes the line of a MESSAGE_NOTICE to the caller.
 *
 * It sends MESSAGE_PROGRAM with an event's fields as JSON, MESSAGE_BROWSER with whether the
 * browser's sandbox is on and whether it is Firefox, MESSAGE_LIMIT once the log has lost something,
 * and at the end MESSAGE_UNREPORTED and MESSAGE_REDACTED.
 *
 * With "session", processes may outlive MESSAGE_FINISH. It then sends that back, and goes on. */
#pragma once

#include "protocol/helper.h"

enum {
	RECORDER_INPUT = HELPER_FIRST_OWN_FD,
	RECORDER_OUTPUT,
	RECORDER_ERRORS,
	/* The payload's seccomp filter as the policy has it. */
	RECORDER_POLICY,
	/* Neither is open with "session". */
	RECORDER_LOG,
	RECORDER_LOG_TAIL,
	RECORDER_FD_END,
};

/* What is hidden on the caller's standard output. */
enum redaction { REDACT_ALL, REDACT_DECLARED, REDACT_NONE };

/* The numbers of its MESSAGE_REDACTED: how many secrets were hidden from the log, and of those on
 * standard output, how many were replaced there and how many were kept. */
enum { REDACTED_IN_LOG, REDACTED_ON_STDOUT, REDACTED_BUT_KEPT };
