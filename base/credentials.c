#include "base/credentials.h"

#include <grp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The kernel says where the capabilities end. libcap's count of them is too low if one of the calls
 * failed with which it was guessed. */
static int clear_inherited_sets(struct error *err)
{
	for (unsigned long cap = 0; prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0;)
		cap++;
	if (errno != EINVAL)
		return error_system(err, "cannot clear the capability bounding set");
	if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0 || cap_set_secbits(0) < 0)
		return error_system(err, "cannot clear the ambient capabilities");
	return 0;
}

static bool has_only(struct identity identity)
{
	uid_t uids[3];
	gid_t gids[3];
	if (getresuid(&uids[0], &uids[1], &uids[2]) < 0 ||
	    getresgid(&gids[0], &gids[1], &gids[2]) < 0)
		return false;
	for (int i = 0; i < 3; i++)
		if (uids[i] != identity.uid || gids[i] != identity.gid)
			return false;
	return identity.keeps_groups || getgroups(0, NULL) == 0;
}

/* The kernel keeps the ambient set within the permitted one, so that is empty with it. */
static bool has_no_capability(cap_t none)
{
	cap_t held = cap_get_proc();
	bool empty = held && cap_compare(held, none) == 0;
	cap_free(held);
	int bound = 0;
	for (unsigned long cap = 0; !bound; cap++)
		bound = prctl(PR_CAPBSET_READ, cap, 0, 0, 0);
	return empty && bound < 0 && errno == EINVAL;
}

static int drop(struct identity identity, struct error *err)
{
	uid_t id = identity.uid;
	gid_t gid = identity.gid;
	TRY(clear_inherited_sets(err));
	if ((!identity.keeps_groups && setgroups(0, NULL) < 0) || setresgid(gid, gid, gid) < 0 ||
	    setresuid(id, id, id) < 0)
		return error_system(err, "cannot change to uid %u", id);
	cap_t none = mem_check(cap_init());
	bool dropped = cap_set_proc(none) == 0 && has_no_capability(none);
	cap_free(none);
	if (!dropped || !has_only(identity))
		return error_set(err, EPERM, "privileges remain after the change to uid %u", id);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return error_system(err, "cannot set no_new_privs");
	return 0;
}

int credentials_drop(uid_t id, struct error *err)
{
	return drop((struct identity){.uid = id, .gid = id}, err);
}

int credentials_drop_as_child(uid_t id, struct error *err)
{
	return credentials_drop_to((struct identity){id, id, id == CREDENTIALS_ROOTLESS_USER}, err);
}

int credentials_drop_to(struct identity identity, struct error *err)
{
	TRY(drop(identity, err));
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_system(err, "cannot set the parent-death signal");
	return 0;
}
