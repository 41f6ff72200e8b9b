/* paddock-recorder stands between the payload's streams and the caller's, which are its own 0 to 2,
 * and answers the payload's seccomp listener.
 *
 * Settings: "uid"; "redact"; "log_size"; "browser"; "command", unless the first exec has passed;
 * and the flags "input", "terminal", "raw", "separate_errors", "explain" and
 * "require_browser_sandbox". "to_terminal" has a bit for each of the caller's descriptors that is
 * one.
 *
 * With "explain", it passes the line of a MESSAGE_NOTICE to the caller.
 *
 * It sends MESSAGE_PROGRAM with an event's fields as JSON, MESSAGE_BROWSER with whether the
 * browser's sandbox is on, MESSAGE_LIMIT once the log is full, and MESSAGE_REDACTED.
 *
 * With "session", processes may outlive MESSAGE_FINISH. It then sends that back, and goes on. */
#pragma once

#include "base/confine.h"

enum {
	RECORDER_INPUT = HELPER_FIRST_OWN_FD,
	RECORDER_OUTPUT,
	RECORDER_ERRORS,
	/* The payload's seccomp filter as the policy has it. */
	RECORDER_POLICY,
	RECORDER_LOG,
	RECORDER_FD_END,
};
