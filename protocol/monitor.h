/* The channel between the front and paddock-monitor, the one process of a run that keeps root.
 *
 * The front sends a request and waits for its reply, both as packs (base/pack.h). A reply starts
 * with an outcome. If that is a success, what the request's comment lists follows.
 * supervisor/monitor/requests.c has the table of when each request may come, and how often. Any
 * other request ends the monitor, and with it the run.
 *
 * Until MONITOR_SEAL the front is root too, and its requests name files of the host. After that
 * none does: a number chooses among the things that the monitor was told of before. */
#pragma once

#include "base/pack.h"

/* The monitor starts with every signal blocked and its end of the channel on this descriptor. */
enum { MONITOR_CHANNEL = 3 };

/* The sandboxes that a run can have. Each is defined before the seal. */
enum sandbox_role {
	ROLE_PAYLOAD,
	/* Any short task that prepares the run. */
	ROLE_TASK,
	/* These judge the payload's files: by a schema, and by a command of the profile or of a
	   job. */
	ROLE_VALIDATOR,
	ROLE_CHECK,
	ROLE_JOB_CHECK,
	SANDBOX_ROLES
};

/* The files that the caller has named: with --result, with the -o of `paddock learn`,
 * and with --login. */
enum caller_file_role { CALLER_FILE_RESULT, CALLER_FILE_LEARNED, CALLER_FILE_LOGIN, CALLER_FILES };

enum stop_file { STOP_FILE_OF_ALL, STOP_FILE_OF_RUN, STOP_FILES };

/* The comment on each request says what it uses of struct monitor_request, and then "->" and what
 * its reply has. A "child" is a pid, a pidfd and a channel. */
enum monitor_request_type {
	/* -> whether the kernel has Landlock, and the outcome of making a sandbox. */
	MONITOR_PROBE,
	/* Clears up after a dead run. words: its cgroups; text: the one that it borrowed. */
	MONITOR_CLEAR_CGROUPS,
	/* A struct reservation follows. -> the cgroups that will be made, and one that is borrowed.
	 */
	MONITOR_RESERVE,
	/* A struct resource_limits follows. -> what cgroup_watch_oom gives. */
	MONITOR_MAKE_CGROUPS,
	/* subject: a role. A struct sandbox_spec follows. */
	MONITOR_DEFINE,
	/* A struct run_spec follows. */
	MONITOR_SEAL,

	/* One for each member of struct sandbox_backend and struct sandbox_ops. subject: a role. */
	/* -> notes. */
	MONITOR_CREATE,
	/* -> a descriptor, or -1, for each enum scratch_place. */
	MONITOR_OPEN_PLACES,
	/* value: an enum stream_kind. -> three descriptors. */
	MONITOR_OPEN_STREAMS,
	/* words: the command; text: its input; value: the COMMAND_ flags. -> a child, and
	   listeners. */
	MONITOR_START,
	/* As MONITOR_START, but text: its working directory. Also its number and variables. -> a
	   child. */
	MONITOR_EXEC,
	/* number: a command's. -> whether it has. */
	MONITOR_RAN_OUT_OF_MEMORY,
	/* number: a command's. */
	MONITOR_END_COMMAND,
	/* value: an enum sandbox_view. -> a descriptor. */
	MONITOR_OPEN_VIEW,
	/* value: a signal. */
	MONITOR_SIGNAL,
	/* value: whether to freeze or to thaw. */
	MONITOR_FREEZE,
	/* value: whether the socket is for IPv6. -> a descriptor. */
	MONITOR_CONNECT,
	/* -> a struct resource_usage. */
	MONITOR_USAGE,
	/* -> how the sandbox's init ended. */
	MONITOR_WAIT,
	MONITOR_DESTROY,

	/* fds: the helper's descriptors by number, but for its channel. -> a child. */
	MONITOR_START_GATE,
	MONITOR_START_RECORDER,
	MONITOR_START_COLLECTOR,
	MONITOR_START_RELAY,
	MONITOR_START_VM,
	/* subject: an enum hook; fds: its standard input and error. -> a child. */
	MONITOR_START_HOOK,
	/* subject: a child's pid; value: SIGKILL, SIGCONT, or SIGSTOP, which is waited for. */
	MONITOR_SIGNAL_CHILD,
	/* subject: a child's pid. Kills the child if need be. -> how it ended. */
	MONITOR_REAP_CHILD,

	/* subject: an enum stop_file. -> whether it exists. */
	MONITOR_FIND_STOP_FILE,
	/* subject: an enum destination; text: a path beneath it. -> a new file. */
	MONITOR_CREATE_OUTPUT,
	/* subject: an enum destination. -> the path of the published folder. */
	MONITOR_COMMIT,
	/* subject: an enum record_file; text: its contents, or NULL; value: whether to sync. */
	MONITOR_CHANGE_RECORD,
	/* Ends every process of the run, and removes its cgroups, its socket and its lease. */
	MONITOR_RELEASE,
	/* subject: an enum caller_file_role; text: what that file gets. */
	MONITOR_WRITE_CALLER_FILE,
	MONITOR_PRUNE,
	/* As MONITOR_START_GATE. */
	MONITOR_START_CAMERA,
	/* Reads a new struct run_spec from the claimer of a pooled sandbox, which is root. */
	MONITOR_HEAR_CLAIMER,
	MONITOR_REQUEST_TYPES
};

enum { COMMAND_REPORTS_PROGRAMS = 1, COMMAND_REPORTS_DENIALS = 2, COMMAND_IS_FIRST_VICTIM = 4 };

enum { MONITOR_MAX_FDS = 14 };

/* What follows a request's type. */
struct monitor_request {
	uint32_t subject, value, number;
	char *text;
	struct list words, variables;
	int fds[MONITOR_MAX_FDS];
	/* How many of `fds` are used. Each of those may be -1. */
	uint32_t fd_count;
};
