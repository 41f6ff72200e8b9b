/* A sandbox, whatever it is made of.
 *
 * container/ fills in the two tables below with the namespaces of the kernel that it runs on. The
 * front has two more `sandbox_ops`: one passes each call to the monitor's container, and one puts a
 * virtual machine in such a container (supervisor/backend/vm.h). The unit tests have a fake one.
 *
 * A sandbox is created, given streams, started, waited for and destroyed, in that order. It tells
 * of its progress on the channel that `start` gives; protocol/init.h has the messages. */
#pragma once

#include "base/child.h"
#include "sandbox/host/cgroup/cgroup.h"
#include "sandbox/spec.h"

#include <sys/ioctl.h>
#include <termios.h>

struct sandbox {
	const struct sandbox_ops *ops;
};

enum stream_kind {
	/* Three pipes. */
	STREAMS_PIPES,
	/* Standard error shares the pipe of standard output. */
	STREAMS_MERGED,
	/* A terminal of the sandbox's own. The first two ends are its master, or stand for it. */
	STREAMS_TERMINAL,
	/* One socket for all three. It is the second end. */
	STREAMS_SOCKET,
	STREAM_KINDS
};

struct sandbox_command {
	const struct list *words;
	/* A file inside that takes the place of standard input, or NULL. */
	const char *input;
	/* The rest of this group is for `exec`. Each command has a number that no other has just
	 * now. */
	unsigned number;
	/* These may be NULL. The NAME=VALUE entries take the place of the spec's. */
	const char *workdir;
	const struct list *variables;
	/* When memory runs out, the kernel prefers to kill this command. */
	bool is_first_victim;
	/* Each exec waits for the seccomp listener that comes with INIT_STARTING. */
	bool reports_programs;
	/* So does each system call that the filter refuses. */
	bool reports_denials;
};

/* The trees of a started sandbox that can be opened from outside. */
enum sandbox_view {
	/* Its whole root, for as long as the sandbox lives. */
	VIEW_ROOT,
	/* The workspace as the payload has it, and the host's folder beneath it. */
	VIEW_WORKSPACE,
	VIEW_WORKSPACE_SOURCE,
	/* A new, empty tmpfs that the payload cannot reach. The next checks see it as /downloads.
	 */
	VIEW_STAGE,
	SANDBOX_VIEWS
};

struct sandbox_ops {
	/* Stores the top directory of each place that the spec has. Only before the start. */
	int (*open_places)(struct sandbox *sandbox, int places[SCRATCH_PLACES], struct error *err);
	/* Makes the standard streams of the next command, and stores their outer ends, or -1. */
	int (*open_streams)(struct sandbox *sandbox, enum stream_kind kind, int ends[3],
	                    struct error *err);
	/* The command then waits for INIT_GO. `init` gets the channel, and a pidfd that is readable
	 * once nothing inside is left. A gated sandbox adds its listeners. */
	int (*start)(struct sandbox *sandbox, const struct sandbox_command *command,
	             struct child *init, struct listeners *listeners, struct error *err);
	/* Runs one more command inside. `end_command` must follow, unless the sandbox ends first.
	 * In a container, a command with no words waits for a pack on its channel, with its words,
	 * its whole environment and its working directory. */
	int (*exec)(struct sandbox *sandbox, const struct sandbox_command *command,
	            struct child *child, struct error *err);
	/* Returns whether the kernel has killed one of that command's processes for memory. */
	bool (*ran_out_of_memory)(struct sandbox *sandbox, unsigned number);
	/* Kills all that the command has started, and frees its number. */
	int (*end_command)(struct sandbox *sandbox, unsigned number, struct error *err);
	/* Returns the top directory, for a process with the payload's uid. */
	int (*open_view)(struct sandbox *sandbox, enum sandbox_view view, struct error *err);
	/* SIGKILL ends the sandbox. Another signal is passed on to the command. */
	void (*signal)(struct sandbox *sandbox, int number);
	int (*freeze)(struct sandbox *sandbox, bool frozen, struct error *err);
	/* Returns a TCP socket, not yet connected, that reaches the sandbox's loopback. */
	int (*connect)(struct sandbox *sandbox, int family, struct error *err);
	int (*usage)(struct sandbox *sandbox, struct resource_usage *usage, struct error *err);
	/* Ends the sandbox if need be, and says how its init ended. */
	struct child_end (*wait)(struct sandbox *sandbox);
	/* Ends the sandbox if need be, and frees it. */
	void (*destroy)(struct sandbox *sandbox);

	/* Only the front's tables have the rest. */
	/* Sets the modes or the size of the terminal whose outer end is `end`. Each may be NULL. */
	int (*set_terminal)(struct sandbox *sandbox, int end, const struct termios *modes,
	                    const struct winsize *size);
	/* Lets go of the `child` of an `exec`, whose channel has been shut down. */
	void (*dismiss)(struct sandbox *sandbox, struct child *child);
	/* NULL if VIEW_ROOT has every file. Otherwise that has /downloads, and this returns a
	 * socket on which the sandbox serves one copy of its other files (transfer/inside.h). */
	int (*open_copy)(struct sandbox *sandbox, struct error *err);
};

/* What the host has set aside for a run's sandboxes. It must outlast them. */
struct sandbox_grant {
	struct cgroup *cgroup;
	uid_t payload_id, init_id;
	/* paddock-init, opened with O_PATH. */
	int init_program;
	/* A detached mount for ROOT_PAYLOAD_DOWNLOADS, or -1. VIEW_STAGE stores it, and so
	 * does the `wait` of a sandbox that keeps its /downloads. */
	int downloads;
};

struct sandbox_backend {
	/* Tries whether this kernel lets the backend work, and stores whether it has Landlock. */
	int (*probe)(bool *has_landlock, struct error *err);
	/* Prepares all that can be prepared with no process. `spec` must outlast the sandbox.
	 * `notes` gets what the caller should be told. */
	int (*create)(const struct sandbox_spec *spec, struct sandbox_grant *grant,
	              struct sandbox **sandbox, struct list *notes, struct error *err);
};

#define AUTO_SANDBOX AUTO(sandbox_release)

static inline void sandbox_release(struct sandbox **sandbox)
{
	if (*sandbox)
		(*sandbox)->ops->destroy(*sandbox);
	*sandbox = NULL;
}
