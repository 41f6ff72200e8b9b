/* A command of the profile that runs on the host, outside any sandbox: one that prints an API key,
 * or one that answers a question. It has a process group of its own, and dies with its parent. */
#pragma once

#include "base/child.h"
#include "base/error.h"
#include "base/pack.h"

struct host_command {
	/* Empty if there is no such command. */
	struct list words;
	struct list environment;
	/* It has its parent's ids, and not those below. */
	bool keeps_ids;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
};

#define AUTO_HOST_COMMAND AUTO(host_command_free)

/* `input` and `errors` become its standard input and error. The child's `channel` is its standard
 * output. */
int host_command_start(const struct host_command *command, int input, int errors,
                       struct child *child, struct error *err);

/* Ends its whole group, closes its descriptors, and returns its wait status. */
int host_command_finish(struct child *child);

void host_command_pack(struct pack *pack, struct host_command *command);
void host_command_free(struct host_command *command);
