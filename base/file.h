/* Whole files, named relative to a directory descriptor (or AT_FDCWD). Functions without a
 * `struct error` return a negative errno and leave errno set as well. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

#include <stdbool.h>
#include <sys/types.h>

struct owner {
	uid_t uid;
	gid_t gid;
};

/* Leaves a file with the owner that created it. */
#define OWNER_UNCHANGED ((struct owner){(uid_t)-1, (gid_t)-1})

int file_read(int dir, const char *path, size_t limit, struct buffer *out);

/* Reads a file that the caller has named; "-" is standard input. */
int file_read_bytes(const char *path, size_t limit, struct buffer *out, struct error *err);

/* Reads such a file, which a person wrote, as UTF-8 without a byte order mark. */
int file_read_text(const char *path, size_t limit, struct buffer *out, struct error *err);

/* Writes `text` to a control file of the kernel, which must exist. */
int file_put(int dir, const char *path, const char *text);

/* Creates a file, which must not exist. */
int file_create(int dir, const char *path, mode_t mode, const void *data, size_t size);

struct file_content {
	const char *text;
	mode_t mode;
	struct owner owner;
	/* Whether it must outlast a power cut. */
	bool synced;
};

/* Replaces `name` in one step: a reader sees the old file or the whole new one. A process that is
 * killed meanwhile leaves a file whose name starts with FILE_PARTIAL. */
#define FILE_PARTIAL ".paddock-"
#define FILE_PARTIAL_ENDING ".tmp"
int file_replace(int dir, const char *name, const struct file_content *content);

/* The same in two steps, for a caller that notes the name of the unfinished file first. */
char *file_new_partial_name(void);
int file_replace_through(int dir, const char *partial, const char *name,
                         const struct file_content *content);

/* Removes such files from the folder `path`. Nobody may be writing there. */
void file_remove_partial(int dir, const char *path);

/* Makes a whole new file appear, and can leave nothing else. Not every filesystem can. */
int file_appear(int dir, const char *name, const struct file_content *content);

/* True as well where a lasting fault keeps the kernel from telling, so that no check is skipped. */
bool file_exists(int dir, const char *path);

/* Whether every user can read a file or directory with this mode. */
bool file_is_public(mode_t mode);

/* What a symbolic link points to, or NULL if `path` is not one. */
char *file_read_link(const char *path);

/* Opens a directory for reading, making it and its parents with `mode` if they are missing. */
int file_open_directory(int dir, const char *path, mode_t mode);

/* Appends the names in a directory, without "." and "..", unsorted. */
int file_list(int dir, const char *path, struct list *names);

/* The paths that match `pattern` beneath `folder`, sorted. `folder` is taken as it is. */
struct list file_glob(const char *folder, const char *pattern);

/* Removes a file, or a folder with all in it, and follows no link. Not for a payload's trees. */
int file_remove_tree(int dir, const char *name);
