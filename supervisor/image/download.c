#include "supervisor/image/download.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/mode.h"
#include "supervisor/image/manifest.h"
#include "supervisor/image/name.h"
#include "supervisor/image/step.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STALL_MINUTES = 5, MAX_DEPTH_MEASURED = 5 };

#define LOG_IN \
	"if it needs a login, run `skopeo login`, `podman login` or `docker login` for its " \
	"registry"

/* What skopeo says, and what it means. The first that fits counts. */
static const struct {
	const char *words;
	int code;
	const char *cause, *remedy;
} failures[] = {
	{"no space left", ENOSPC, "the disk is full"},
	{"file too large", EFBIG, "it is too large"},
	{"no image found in", ENOEXEC, "it has no variant for this architecture",
         MANIFEST_BUILD_HERE},
	{"rejected", EPERM, "the signature policy refuses it", "see containers-policy.json(5)"},
	{"digest did not match", EBADMSG, "a part of it does not have its digest",
         "it is damaged; build or push it again"},
	{"unexpected EOF", EIO, "the download was cut",
         "pull it again; if it is a file, save it again"},
	{"connection reset", EIO, "the download was cut", "pull it again"},
	{"manifest unknown", ENOENT, "the registry has no such tag or digest",
         "`skopeo list-tags` lists its tags"},
	{"name unknown", ENOENT, "the registry has no such image", "check its name"},
	{"no descriptor found", ENOENT, "it has no such tag", "its index.json lists its tags"},
	{"more than one image", EINVAL, "it has several images", "add :TAG to choose one"},
	{"expected 1 item", EINVAL, "it has several images", "add :NAME:TAG to choose one"},
	{"manifest.json: file does not exist", EINVAL, "it is not an archive from `docker save`",
         "try oci-archive:"},
	{"\"manifest.json\": file does not exist", EINVAL,
         "it is not an archive from `docker save`", "try oci-archive:"},
	{"chown ", EINVAL, "it is not an OCI archive with an entry for each folder",
         "try docker-archive:, or unpack it and name the folder with oci:"},
	{"invalid tar header", EINVAL, "skopeo cannot read it as a tar archive",
         "if it is compressed, run gunzip on it first"},
	{"unauthorized", EACCES, "the registry refused the login", LOG_IN},
	{"authentication required", EACCES, "the registry refused the login", LOG_IN},
	{"toomanyrequests", EAGAIN, "the registry limits how often it is asked",
         "wait, or log in with `skopeo login`"},
	{"invalid username", EACCES, "the registry refused the login", LOG_IN},
	{"getting credentials", EACCES, "a credential helper failed",
         "it runs confined, with no keyring; `skopeo login` stores a login that needs none"},
	{"access to the resource is denied", EACCES,
         "the registry refused the login, or has no such image", LOG_IN},
	{"x509", EACCES, "the registry's certificate is not trusted",
         "put its authority in /etc/containers/certs.d/HOST/ca.crt"},
	{"HTTP response to HTTPS", EACCES, "the registry has no TLS",
         "mark it `insecure = true` in /etc/containers/registries.conf"},
	{"permission denied", EACCES, "skopeo may not read a file",
         "it runs without privilege; run chmod -R o+rX on that file"},
	{"dial tcp", EHOSTUNREACH, "the registry cannot be reached",
         "check the network; HTTPS_PROXY names a proxy"},
};

/* skopeo's last line is: time="..." level=fatal msg="...". */
static int explain(char *printed, struct error *err)
{
	const char *message = strstr(printed, "level=fatal msg=\"");
	AUTO_FREE char *said = text_trim(message ? strchr(message, '"') + 1 : printed);
	if (message && text_ends_with(said, "\""))
		said[strlen(said) - 1] = '\0';
	for (char *escape; (escape = strstr(said, "\\\""));)
		memmove(escape, escape + 1, strlen(escape));
	for (size_t i = 0; i < COUNT_OF(failures); i++) {
		if (!strcasestr(said, failures[i].words))
			continue;
		error_fill(err, failures[i].code, "%s (skopeo: %.700s)", failures[i].cause, said);
		return failures[i].remedy ? error_remedy(err, "%s", failures[i].remedy)
		                          : error_result(err);
	}
	return *said ? error_set(err, EIO, "skopeo: %s", said) : error_result(err);
}

static uint64_t size_of(int dir, const char *name, unsigned depth)
{
	struct stat status;
	AUTO_LIST struct list names = {0};
	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	uint64_t size = (uint64_t)status.st_size;
	AUTO_CLOSE int inner =
		S_ISDIR(status.st_mode) && depth < MAX_DEPTH_MEASURED
			? openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
			: -1;
	if (inner >= 0)
		file_list(inner, ".", &names);
	EACH (entry, names)
		size += size_of(inner, *entry, depth + 1);
	return size;
}

struct gauge {
	const struct download *download;
	uint64_t limit, size, changed_ms;
};

static int look_at_size(void *owner, struct error *err)
{
	struct gauge *gauge = owner;
	struct progress *progress = gauge->download->progress;
	uint64_t size = size_of(gauge->download->store->dir, DOWNLOAD_FOLDER, 0),
		 now = clock_monotonic_ms();
	if (size > gauge->limit)
		return error_set(err, EFBIG, "it is too large");
	if (size != gauge->size)
		gauge->changed_ms = now;
	gauge->size = size;
	if (now - gauge->changed_ms > STALL_MINUTES * UINT64_C(60000))
		return error_set(err, ETIMEDOUT, "nothing has come for %d minutes; pull it again",
		                 STALL_MINUTES);
	if (progress_is_due(progress))
		progress_say(progress, "fetched %lu MB so far", size / MIB);
	return 0;
}

/* skopeo writes there by its group, so that a rootless user can delete what a kill leaves. */
static int make_folders(const struct store *store, struct error *err)
{
	static const char *const folders[] = {DOWNLOAD_FOLDER, DOWNLOAD_LAYOUT,
	                                      DOWNLOAD_LAYOUT "/blobs",
	                                      DOWNLOAD_LAYOUT "/" DOWNLOAD_BLOBS};
	uid_t fetcher = host_fetcher_id(host_current());
	if (file_remove_tree(store->dir, DOWNLOAD_FOLDER) < 0)
		return error_system(err, "cannot empty %s/" DOWNLOAD_FOLDER, store->path);
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (mkdirat(store->dir, folders[i], 0700) < 0 ||
		    fchmodat(store->dir, folders[i], 0770, 0) < 0)
			return error_system(err, "cannot make %s/%s", store->path, folders[i]);
		if (fchownat(store->dir, folders[i], 0, fetcher, 0) < 0)
			return error_system(
				err, "cannot give a folder to uid %u, which images need", fetcher);
	}
	return 0;
}

/* skopeo takes any file that has a blob's name for that blob. */
static int mark_known(const struct store *store, struct error *err)
{
	AUTO_LIST struct list chains = {0};
	TRY(store_list(store, STORE_LAYERS, &chains, err));
	EACH (chain, chains) {
		struct layer_facts facts;
		TRY(store_read_layer(store, *chain, &facts, err));
		AUTO_FREE char *path = path_join(DOWNLOAD_LAYOUT "/" DOWNLOAD_BLOBS, facts.archive);
		if (!file_exists(store->dir, path))
			TRY(store_write(store, path, "", 0, err));
	}
	return 0;
}

/* The logins of the user who called sudo come before root's. */
static void add_login_places(cJSON *settings)
{
	struct owner caller = caller_owner();
	const char *runtime = getenv("XDG_RUNTIME_DIR"), *own_home = getenv("HOME");
	AUTO_FREE char *home = caller_home();
	AUTO_LIST struct list homes = list_of(home, own_home ? own_home : "/root", NULL);
	AUTO_LIST struct list folders = {0};
	if (caller.uid && caller.uid != OWNER_UNCHANGED.uid) {
		list_format(&folders, "/run/user/%u/containers", caller.uid);
		list_format(&folders, "/run/containers/%u", caller.uid);
	}
	if (runtime && *runtime == '/')
		list_format(&folders, "%s/containers", runtime);
	if (host_current()->is_rootless)
		list_format(&folders, "/run/user/%u/containers", mode_user());
	else
		list_add(&folders, "/run/containers/0");
	json_set(settings, "homes", json_new_strings(&homes));
	json_set(settings, "login_folders", json_new_strings(&folders));
}

static int add_source(cJSON *settings, const char *name, struct error *err)
{
	AUTO_FREE char *path = image_name_path(name);
	AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
	if (path && !real)
		return error_system(err, "cannot open %s", path);
	int start = (int)strcspn(name, "/");
	AUTO_FREE char *source =
		path ? mem_format("%.*s%s%s", start, name, real, name + start + strlen(path))
		     : mem_format("docker://%s", name);
	json_set_text(settings, "source", source);
	if (path)
		json_set_text(settings, "path", real);
	return 0;
}

int download_image(const struct download *download, struct error *err)
{
	const struct store *store = download->store;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	AUTO_FREE char *folder = path_join(store->path, DOWNLOAD_FOLDER);
	json_set_text(settings, "step", "fetch");
	json_set_text(settings, "folder", folder);
	json_set_count(settings, "size_limit", download->size_limit);
	add_login_places(settings);
	TRY(add_source(settings, download->name, err));
	TRY(make_folders(store, err));
	if (download->skips_known)
		TRY(mark_known(store, err));
	/* skopeo unpacks a local archive before it copies what is in it. */
	struct gauge gauge = {.download = download,
	                      .limit = download->size_limit * (json_get(settings, "path") ? 2 : 1),
	                      .changed_ms = clock_monotonic_ms()};
	struct step step = {.settings = settings,
	                    .input = -1,
	                    .output = -1,
	                    .needs_variables = true,
	                    .look = look_at_size,
	                    .owner = &gauge};
	int result = step_run(&step, download->progress, err);
	if (result == -ECHILD)
		result = explain(step.errors, err);
	if (result == -ENOSPC && json_get(settings, "path") && host_current()->is_rootless)
		error_append(err, "without root an archive is unpacked in memory, so unpack a "
		                  "large one yourself, and name the folder with oci:");
	return result;
}
