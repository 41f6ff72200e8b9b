#include "supervisor/importer/fetch_home.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_SETTINGS ".config/containers"

enum { MAX_DEPTH = 4 };

/* Variables that name a file or a folder, which is copied. */
static const char *const path_variables[] = {"REGISTRY_AUTH_FILE", "CONTAINERS_REGISTRIES_CONF",
                                             "SSL_CERT_FILE"};

/* A client's key in one of these is root's alone. */
static const char *const certificate_folders[] = {"/etc/containers/certs.d", "/etc/docker/certs.d"};

struct filling {
	int home;
	uid_t owner;
};

static int make_folder(const struct filling *filling, const char *path)
{
	if (strchr(path, '/')) {
		AUTO_FREE char *parent = path_parent(path);
		TRY(make_folder(filling, parent));
	}
	if (mkdirat(filling->home, path, 0700) < 0)
		return errno == EEXIST ? 0 : -errno;
	return fchownat(filling->home, path, filling->owner, filling->owner, 0) < 0 ? -errno : 0;
}

/* Leaves alone what is there already, so the first source of a file counts. */
static int copy(const struct filling *filling, const char *from, const char *to, unsigned depth,
                struct error *err)
{
	struct stat status;
	AUTO_BUFFER struct buffer content = {0};
	AUTO_LIST struct list names = {0};
	AUTO_FREE char *folder = path_parent(to);
	/* A rootless user does without what only root can read. */
	if (stat(from, &status) < 0 || access(from, R_OK) < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == EACCES
		               ? 0
		               : error_system(err, "cannot read %s", from);
	if (S_ISREG(status.st_mode) && !file_exists(filling->home, to) &&
	    (file_read(AT_FDCWD, from, 4 * MIB, &content) < 0 || make_folder(filling, folder) < 0 ||
	     file_create(filling->home, to, 0644, buffer_text(&content), content.length) < 0))
		return error_system(err, "cannot copy %s for skopeo", from);
	if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH && file_list(AT_FDCWD, from, &names) < 0)
		return error_system(err, "cannot read %s", from);
	EACH (name, names) {
		AUTO_FREE char *inner_from = path_join(from, *name);
		AUTO_FREE char *inner_to = path_join(to, *name);
		TRY(copy(filling, inner_from, inner_to, depth + 1, err));
	}
	return 0;
}

/* `folder` may be NULL. */
static int copy_from(const struct filling *filling, const char *folder, const char *name,
                     const char *to, struct error *err)
{
	AUTO_FREE char *from = folder && *folder ? path_join(folder, name) : NULL;
	return from ? copy(filling, from, to, 0, err) : 0;
}

static int copy_settings(const struct filling *filling, const cJSON *settings, struct error *err)
{
	TRY(copy_from(filling, getenv("DOCKER_CONFIG"), "config.json", ".docker/config.json", err));
	TRY(copy_from(filling, getenv("XDG_CONFIG_HOME"), "containers", OWN_SETTINGS, err));
	JSON_EACH (folder, json_get(settings, "login_folders"))
		TRY(copy_from(filling, folder->valuestring, "auth.json", "run/containers/auth.json",
		              err));
	JSON_EACH (home, json_get(settings, "homes")) {
		TRY(copy_from(filling, home->valuestring, OWN_SETTINGS, OWN_SETTINGS, err));
		TRY(copy_from(filling, home->valuestring, ".docker/config.json",
		              ".docker/config.json", err));
	}
	for (size_t i = 0; i < COUNT_OF(certificate_folders); i++)
		TRY(copy(filling, certificate_folders[i], OWN_SETTINGS "/certs.d", 0, err));
	return 0;
}

/* Amazon's credential helper has its settings in variables. */
static bool is_passed_on(const char *entry)
{
	AUTO_FREE char *name = mem_strndup(entry, strcspn(entry, "="));
	return text_ends_with(name, "_proxy") || text_ends_with(name, "_PROXY") ||
	       text_starts_with(name, "AWS_") || strcmp(name, "PATH") == 0 ||
	       strcmp(name, "SSL_CERT_DIR") == 0;
}

int fetch_home_fill(const cJSON *settings, int home, uid_t owner, struct list *environment,
                    struct error *err)
{
	const struct filling filling = {.home = home, .owner = owner};
	TRY(copy_settings(&filling, settings, err));
	list_add(environment, "HOME=" FETCH_HOME);
	list_add(environment, "XDG_RUNTIME_DIR=" FETCH_HOME "/run");
	for (size_t i = 0; i < COUNT_OF(path_variables); i++) {
		const char *name = path_variables[i], *path = getenv(name);
		if (!path || !*path)
			continue;
		TRY(copy(&filling, path, name, 0, err));
		list_format(environment, "%s=" FETCH_HOME "/%s", name, name);
	}
	for (char **entry = environ; *entry; entry++)
		if (is_passed_on(*entry))
			list_add(environment, *entry);
	return 0;
}
