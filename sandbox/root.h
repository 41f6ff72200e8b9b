/* A sandbox's root filesystem, as a list of steps. The list is plain data: making it mounts nothing
 * and needs no privilege. A backend carries it out before any untrusted code runs. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "policy/paths.h"

#include <stdint.h>
#include <sys/types.h>

#define ROOT_HOSTNAME "paddock"

/* The payload's uid and gid as it sees them, unless an image has a user of its own. */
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
	/* fd: a regular file of the host, opened with O_PATH. text: its path, for messages. */
	ROOT_SINGLE_FILE,
	/* The same for a directory, which is shown through a read-only overlay. */
	ROOT_OVERLAY,
	/* As ROOT_OVERLAY, but writable: what changes goes to a new tmpfs, as for ROOT_SCRATCH. */
	ROOT_WRITABLE_OVERLAY,
	/* As a rule the root itself. fd: the image store, opened with O_PATH; text: the image's
	 * name. What is written to it goes to a new tmpfs, as for ROOT_SCRATCH. With no layers,
	 * `fd` is a finished tree, which has every mount point already. */
	ROOT_IMAGE,
	/* A folder of that image which stays writable. */
	ROOT_WRITABLE_PART,
	/* A read-only tmpfs that has only the steps beneath it, and in which devices work. */
	ROOT_OWN_FOLDER,
	/* A new tmpfs of `capacity` bytes for `place`. In a guest, `fd` may be a share of the
	   host's. */
	ROOT_SCRATCH,
	/* A new devpts. */
	ROOT_TERMINALS,
	/* The files that a check is to judge, read-only. */
	ROOT_PAYLOAD_DOWNLOADS,
	ROOT_PROC,
	ROOT_KINDS,
};

/* The places that a payload can write to. Each is a tmpfs of its own, which counts as the run's
 * memory and vanishes when the sandbox is gone and the last descriptor for it is closed. */
enum scratch_place {
	SCRATCH_DOWNLOADS,
	SCRATCH_HOME,
	SCRATCH_TMP,
	SCRATCH_SHM,
	SCRATCH_DEBUG,
	/* The workspace's changes, in the folder WORKSPACE_CHANGES. */
	SCRATCH_WORKSPACE,
	SCRATCH_LOGIN,
	/* Where the display says that it is up. */
	SCRATCH_READY,
	/* Root fills this one when a pooled sandbox is taken, and the payload only reads it. */
	SCRATCH_TAKEN,
	SCRATCH_PLACES
};

/* A descriptor for each place, with none open. */
// clang-format off
#define SCRATCH_PLACES_NONE {-1, -1, -1, -1, -1, -1, -1, -1, -1}
// clang-format on

struct root_step {
	enum root_kind kind;
	char *target;
	char *text;
	size_t size;
	int fd;
	/* Only a backend sets this: the tmpfs of a ROOT_WRITABLE_OVERLAY or a ROOT_IMAGE. */
	int upper;
	dev_t device;
	enum scratch_place place;
	uint64_t capacity;
	/* The mount goes on a file, not on a directory. */
	bool on_file;
	/* The payload can read what the source's owner can, and the overlay's folders are its own.
	 */
	bool is_owned;
	/* If the payload could not read all of the source, the step is left out with a note. */
	bool is_optional;
	/* Names at the top of an overlay that must not show. */
	struct list hidden;
	/* Of a ROOT_IMAGE: its folders in the store, the uppermost first; and whether the payload
	 * may write to all of it. */
	struct list layers;
	bool is_writable;
};

struct root {
	/* Sorted by target, so that a directory comes before what is in it. */
	struct root_step *steps;
	size_t count;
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

/* The ROOT_IMAGE at the top, or NULL. */
const struct root_step *root_image(const struct root *root);

/* Whether the payload may change what is in this step's mount. */
bool root_step_is_writable(const struct root_step *step);

const char *scratch_path(enum scratch_place place);

void root_free(struct root *root);
