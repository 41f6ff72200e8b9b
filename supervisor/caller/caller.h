/* Who started Paddock, and from where. */
#pragma once

#include "supervisor/common/caller_file.h"

/* The user who called sudo, or OWNER_UNCHANGED. */
struct owner caller_owner(void);

/* Such as "`paddock stop` from uid 1000". */
char *caller_describe(const char *command);

/* The home of the user who called sudo, else $HOME, else "/root". */
char *caller_home(void);

enum { CALLER_MAX_ANCESTORS = 4 };

/* Stores a pidfd for the process that started Paddock, and for each sudo in between. Returns how
 * many, or -ESRCH if one of them has ended. */
int caller_open_ancestors(int pidfds[CALLER_MAX_ANCESTORS], struct error *err);

/* From here on root is the caller: the sudo user's home and uid play no part in the run. */
void caller_become_root(void);

/* The working directory; "/" if it has been removed. */
char *caller_directory(void);

/* A path as a person writes it: "~/" is the caller's home, and a relative one starts at `base`. */
char *caller_path(const char *base, const char *path);

/* Writes a file for the caller, who then owns it. A regular file is replaced in one step. */
int caller_write_file(const char *path, const char *text, struct error *err);

/* Prepares for another process to do that. */
int caller_open_file(const char *path, struct caller_file *file, struct error *err);

/* Whether caller_write_file could succeed. Creates nothing. */
int caller_check_file(const char *path, struct error *err);

/* The error for a variable that is not set. */
int caller_lacks_variable(const char *name, struct error *err);

/* True if a pipe or file on standard input has bytes that nobody has read. */
bool caller_has_input(void);
