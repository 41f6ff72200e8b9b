#include "supervisor/plan/private.h"

#include "base/path.h"
#include "base/text.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PERSON_UID = 1000 };

#define ALWAYS_HIDDEN ".env .git .npmrc .netrc"

/* Refused wherever they are in a path. */
static const char *const credential_names[] = {
	".aws", ".azure",   ".docker",         ".git-credentials", ".gnupg", ".kube",
	".pki", ".mozilla", ".password-store", ".pypirc",          ".ssh",
};

/* Refused at the end of any path, and so are the folders above them in a home. */
static const char *const credential_folders[] = {
	".config/BraveSoftware", ".config/chromium",       ".config/gcloud",        ".config/gh",
	".config/google-chrome", ".config/microsoft-edge", ".local/share/keyrings",
};

static const char *const system_places[] = {
	"/proc",
	"/sys",
	"/dev",
	"/run",
	"/etc/shadow",
	"/etc/gshadow",
	"/etc/ssh",
	"/etc/ssl/private",
	"/etc/pki/tls/private",
	"/etc/paddock",
	"/var/lib/docker",
	"/var/lib/paddock",
};

static void add_home(struct list *homes, const char *path)
{
	AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
	const char *home = real ? real : path && errno == ENOMEM ? path : "/";
	if (strcmp(home, "/") != 0)
		list_add(homes, home);
}

/* Reads the file itself: a directory service could list thousands of accounts, slowly. */
int private_find_homes(struct list *homes, struct error *err)
{
	add_home(homes, getenv("HOME"));
	FILE *accounts = fopen("/etc/passwd", "re");
	for (const struct passwd *account; accounts && (account = fgetpwent(accounts));)
		if (account->pw_uid == 0 || account->pw_uid >= FIRST_PERSON_UID)
			add_home(homes, account->pw_dir);
	int result = (accounts ? feof(accounts) : errno == ENOENT)
	                     ? 0
	                     : error_system(err, "cannot read /etc/passwd");
	if (accounts)
		fclose(accounts);
	return result;
}

bool private_is_credential_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(credential_names); i++)
		if (strcmp(name, credential_names[i]) == 0)
			return true;
	return false;
}

static bool overlap(const char *one, const char *other)
{
	return path_within(one, other) || path_within(other, one);
}

static bool is_whole_home(const char *path, const struct list *homes)
{
	const char *name = path_within(path, "/home");
	if (name && !strchr(name, '/'))
		return true;
	for (size_t i = 0; i < homes->count; i++)
		if (path_within(homes->items[i], path))
			return true;
	return false;
}

static bool has_credentials(const char *path, const struct list *homes)
{
	AUTO_LIST struct list parts = list_split(path, "/");
	for (size_t i = 0; i < parts.count; i++)
		if (private_is_credential_name(parts.items[i]))
			return true;
	AUTO_FREE char *closed = mem_format("%s/", path);
	for (size_t i = 0; i < COUNT_OF(credential_folders); i++) {
		AUTO_FREE char *piece = mem_format("/%s/", credential_folders[i]);
		if (strstr(closed, piece))
			return true;
		for (size_t h = 0; h < homes->count; h++) {
			AUTO_FREE char *folder = path_join(homes->items[h], credential_folders[i]);
			if (path_within(folder, path))
				return true;
		}
	}
	return false;
}

/* Removable disks and shared memory are ordinary places to keep files. */
static bool is_system_place(const char *path)
{
	const char *const ordinary[] = {"/run/media", "/dev/shm"};
	for (size_t i = 0; i < COUNT_OF(ordinary); i++) {
		const char *below = path_within(path, ordinary[i]);
		if (below && *below)
			return false;
	}
	for (size_t i = 0; i < COUNT_OF(system_places); i++)
		if (overlap(path, system_places[i]))
			return true;
	return false;
}

int private_check(const char *path, const struct list *homes, const char *state_dir,
                  struct error *err)
{
	const char *why = strcmp(path, "/") == 0         ? "it is the host's whole root"
	                  : overlap(path, state_dir)     ? "it overlaps Paddock's state directory"
	                  : is_system_place(path)        ? "it has the host's own state or keys"
	                  : is_whole_home(path, homes)   ? "it is, or holds, a whole home directory"
	                  : has_credentials(path, homes) ? "it is a known place for credentials"
	                                                 : NULL;
	if (!why)
		return 0;
	return error_set(
		err, EPERM,
		"refusing to mount %s: %s; mount a folder that has only what the payload needs",
		path, why);
}

bool private_hides(const char *name)
{
	AUTO_LIST struct list defaults = private_always_hidden();
	return text_starts_with(name, ".env") || list_has(&defaults, name) ||
	       private_is_credential_name(name);
}

struct list private_always_hidden(void)
{
	return list_split(ALWAYS_HIDDEN, " ");
}
