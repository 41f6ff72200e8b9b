/* What the front tells a guest: plain data, with the functions that pack it for both.
 *
 * The guest makes a container of its own from the spec, so a payload meets the same root, user,
 * filter and limits there as on a host. */
#pragma once

#include "sandbox/sandbox.h"

/* The guest's own ids for its payload and its init. QEMU runs with the first as it sees it, so the
 * files that it shares have the right owner. */
enum { GUEST_PAYLOAD_ID = 1000, GUEST_INIT_ID = 1001 };

/* The tag under which the finished root is shared, read-only. */
#define GUEST_ROOT_TAG "root"

/* The folder of the guest in which each share is mounted under its tag. */
#define GUEST_SHARES "/shares"

struct guest_setup {
	/* The `text` of its top step, and of each ROOT_SCRATCH that the host has, is a share's tag.
	 */
	struct sandbox_spec spec;
	/* What the machine's network is to look like. */
	enum sandbox_network network;
};

struct guest_command {
	struct list words, variables;
	/* Each may be NULL. */
	char *input, *workdir;
	bool is_first_victim, reports_programs, reports_denials;
	enum stream_kind streams;
	/* With STREAMS_TERMINAL: a number for later changes, and how the terminal starts. A size
	 * with no columns is not set. */
	uint32_t terminal;
	bool has_modes;
	struct termios modes;
	struct winsize size;
};

void guest_setup_pack(struct pack *pack, struct guest_setup *setup);
void guest_command_pack(struct pack *pack, struct guest_command *command);
void guest_command_free(struct guest_command *command);
