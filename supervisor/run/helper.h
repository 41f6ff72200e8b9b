/* Paddock's other programs, and how the supervisor starts and ends its children. */
#pragma once

#include "base/json.h"
#include "base/message.h"
#include "sandbox/container/start.h"

/* Opens a program that is beside this one, or in ../libexec/paddock from there. */
int helper_open(const char *name, struct error *err);

/* A folder of the checkout or of ../share/paddock that has `file` in it, or NULL. */
char *helper_data_folder(const char *name, const char *file);

struct helper_spec {
	const char *name;
	const struct cgroup_group *cgroup;
	const cJSON *settings;
	/* Its three standard streams, or NULL. */
	const int *streams;
	/* These are numbered from HELPER_FIRST_OWN_FD on. */
	const int *fds;
	size_t fd_count;
};

/* The helper starts as root with every signal blocked, and confines itself: see
 * helpers/common/confine.h. */
int helper_start(const struct helper_spec *spec, struct child *child, struct error *err);

/* Does nothing once the child has been reaped. */
void helper_signal(const struct child *child, int number);

/* A child that a fault keeps from getting the message is killed, since it would wait for ever. One
 * that is gone, or has stopped reading, meets its own end or deadline. */
void helper_tell(const struct child *child, const struct message *message, int fd);

/* Waits for the child's end and returns its wait status. The descriptors stay open. */
int helper_reap(struct child *child);

/* A sentence on how the child `name` ended with the wait status `status`. */
char *helper_describe_death(const struct cgroup *cgroup, const char *name, int status);

/* Kills and reaps the child if need be, and closes its descriptors. */
void helper_dismiss(struct child *child);
