/* The sandbox's root, as a list of steps. The supervisor makes the list and opens what it names;
 * PID 1 carries it out in its own mount namespace before any untrusted code runs. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "policy/paths.h"

#include <sys/types.h>

/* The payload's uid and gid as it sees them. */
enum { ROOT_AGENT_ID = 1000 };

enum root_kind {
	ROOT_DIRECTORY,
	/* text: where it points. */
	ROOT_LINK,
	/* text: its contents, which have `size` bytes. */
	ROOT_FILE,
	ROOT_DEVICE,
	/* The kinds below are mounts. */
	/* text: a system path of the host, shown read-only as it is. */
	ROOT_BIND,
	/* fd: a detached, read-only clone of one regular file. */
	ROOT_SINGLE_FILE,
	/* fd: a detached clone of a directory, shown through a read-only overlay. */
	ROOT_OVERLAY,
	/* fd: a detached filesystem that the payload may write to. */
	ROOT_WRITABLE,
	ROOT_PROC,
};

struct root_step {
	enum root_kind kind;
	char *target;
	char *text;
	size_t size;
	int fd;
	dev_t device;
	/* A mount needs a directory to go on, or else a file. */
	bool on_file;
	/* The overlay's own folders belong to the payload, as the files that it shows do. */
	bool is_owned;
	/* Names at the top of an overlay that must not show. */
	struct list hidden;
};

struct root {
	/* Sorted by target, so that a directory comes before what is in it. */
	struct root_step *steps;
	size_t count;
	/* The payload's uid and gid on the host. */
	uid_t owner;
};

/* Adds a step, in place of any that has the same target. `text` may be NULL. The pointer holds
 * until the next call. */
struct root_step *root_add(struct root *root, enum root_kind kind, const char *target,
                           const char *text);

/* Adds a ROOT_FILE whose contents may be any bytes. */
void root_add_data(struct root *root, const char *target, const void *data, size_t size);

const struct root_step *root_find(const struct root *root, const char *target);

/* The nearest mount that `path` lies beneath, or NULL. */
const struct root_step *root_holder(const struct root *root, const char *path);

/* `path` with a leading link such as /bin replaced by what it points to. */
char *root_resolve(const struct root *root, const char *path);

/* Builds the root and makes it this process's own. Needs a new mount namespace. */
int root_enter(const struct root *root, struct error *err);

void root_free(struct root *root);
