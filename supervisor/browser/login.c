#include "supervisor/browser/login.h"

#include "base/fd.h"
#include "base/json_pack.h"
#include "base/text.h"
#include "policy/login.h"
#include "supervisor/caller/caller.h"
#include "supervisor/record/parser.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct login {
	const struct run_context *context;
	const struct secrets *secrets;
	char *path;
	/* It has the lock. */
	int fd;
	struct owner owner;
	cJSON *original, *given, *from_browser;
	/* The browser's last state could not be taken. */
	bool is_browser_ahead;
	/* The cookies' values that are among the secrets. */
	struct table hidden;
};

void login_free(struct login **login)
{
	if (!*login)
		return;
	mem_release(&(*login)->path);
	fd_close(&(*login)->fd);
	json_release(&(*login)->original);
	json_release(&(*login)->given);
	json_release(&(*login)->from_browser);
	table_free(&(*login)->hidden);
	mem_release(login);
}

static int open_or_create(const char *path)
{
	struct owner caller = caller_owner();
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return errno == EEXIST ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
		                       : -1;
	return fchown(fd, caller.uid, caller.gid) < 0 && errno != EPERM ? -1 : fd_take(&fd);
}

/* The file is replaced at the end of a run, so the one that was locked may have lost its name. */
static int lock(struct login *login, const char *path, struct stat *status, struct error *err)
{
	do {
		fd_close(&login->fd);
		if ((login->fd = open_or_create(path)) < 0)
			return error_system(err, "cannot open %s", path);
		if (flock(login->fd, LOCK_EX | LOCK_NB) < 0)
			return errno == EWOULDBLOCK ? error_set(err, EBUSY,
			                                        "%s is in use by another run; a "
			                                        "login serves one at a time",
			                                        path)
			                            : error_system(err, "cannot lock %s", path);
		if (fstat(login->fd, status) < 0)
			return error_system(err, "cannot read %s", path);
	} while (!status->st_nlink);
	return S_ISREG(status->st_mode) ? 0 : error_invalid(err, "%s is no regular file", path);
}

static int parse_file(struct buffer *text, cJSON **state, struct error *err)
{
	TRY(text_decode(text, err));
	return login_parse(text->length ? text->data : "{}", state, err);
}

static void hide_cookies(struct login *login, const cJSON *state)
{
	AUTO_LIST struct list values = login_secrets(state);
	EACH (value, values)
		if (!table_find(&login->hidden, *value) &&
		    login->hidden.count < 2 * LOGIN_MAX_ENTRIES) {
			table_obtain(&login->hidden, *value, 1);
			secrets_hide(login->secrets, *value);
		}
}

static int load(struct login *login, struct error *err)
{
	const char *path = login->context->settings->login;
	AUTO_BUFFER struct buffer text = {0};
	struct stat status = {0};
	TRY(lock(login, path, &status, err));
	if (fd_read_all(login->fd, LOGIN_MAX_SIZE, &text) < 0)
		return errno == EFBIG
		               ? error_invalid(err, "%s is too large: the limit is 4 MB", path)
		               : error_system(err, "cannot read %s", path);
	if (parser_run(parse_file, &text, &login->original, err) < 0)
		return error_context(err, "%s", path);
	if (!(login->path = realpath(path, NULL)) ||
	    (status.st_mode & 077 && fchmod(login->fd, 0600) < 0))
		return error_system(err, "cannot make %s private", path);
	TRY(caller_check_file(login->path, err));
	login->owner = (struct owner){status.st_uid, status.st_gid};
	login->given = cJSON_Duplicate(login->original, true);
	size_t others = login_keep_allowed(login->given, login->context->settings->network.json);
	if (others)
		sink_note(login->context->sink,
		          "--login: %zu of the file's entries are of sites that this run is not "
		          "allowed; it does not get them, and will not save them",
		          others);
	hide_cookies(login, login->given);
	return 0;
}

struct login *login_open(const struct run_context *context, const struct secrets *secrets,
                         struct error *err)
{
	struct login *login = mem_alloc(sizeof *login);
	*login = (struct login){.context = context, .secrets = secrets, .fd = -1};
	if (load(login, err) < 0) {
		error_prepend(err, "--login");
		login_free(&login);
	}
	return login;
}

void login_pack(struct pack *pack, struct login **login, const struct run_context *context,
                const struct secrets *secrets)
{
	bool exists = *login;
	pack_flag(pack, &exists);
	if (!exists)
		return;
	if (pack->is_received) {
		*login = mem_alloc(sizeof **login);
		**login = (struct login){.context = context, .secrets = secrets};
	}
	pack_fd(pack, &(*login)->fd);
	json_pack(pack, &(*login)->original);
	json_pack(pack, &(*login)->given);
}

const cJSON *login_given(const struct login *login)
{
	return login->given;
}

int login_provide(const struct login *login, int place, struct error *err)
{
	AUTO_FREE char *text = json_format(login->given, false);
	struct stat top;
	if (fstat(place, &top) < 0 ||
	    file_create(place, LOGIN_FILE, 0600, text, strlen(text)) < 0 ||
	    fchownat(place, LOGIN_FILE, top.st_uid, top.st_gid, AT_SYMLINK_NOFOLLOW) < 0)
		return error_system(err, "cannot put the login in " ROOT_LOGIN);
	return 0;
}

struct caller_file login_file(const struct login *login)
{
	return (struct caller_file){.path = mem_strdup(login->path),
	                            .stream = -1,
	                            .owner = login->owner,
	                            .is_private = true};
}

void login_take_from_browser(struct login *login, const char *text)
{
	cJSON *state = NULL;
	login->is_browser_ahead = login_parse(text, &state, &(struct error){0}) < 0;
	if (login->is_browser_ahead)
		return;
	json_release(&login->from_browser);
	login->from_browser = state;
	hide_cookies(login, state);
}

static int read_inner_file(const struct login *login, const struct payload_files *files,
                           cJSON **state, struct error *err)
{
	AUTO_COLLECTED struct collected collected = {0};
	struct collection_spec spec = {.task = TASK_LOGIN, .files = files};
	TRY(collection_run(login->context, &spec, &collected, err));
	return login_parse(buffer_text(&collected.summary), state, err) < 0
	               ? error_context(err, "$PADDOCK_LOGIN")
	               : 0;
}

static size_t count_entries(const cJSON *state)
{
	return json_length(json_get(state, "cookies")) + json_length(json_get(state, "origins"));
}

char *login_collect(struct login *login, const struct payload_files *files, const cJSON *network)
{
	struct error err;
	struct sink *sink = login->context->sink;
	AUTO_JSON cJSON *state = cJSON_Duplicate(login->original, true);
	AUTO_JSON cJSON *written = NULL;
	if (login->is_browser_ahead)
		sink_warn(sink,
		          "the browser's last login was not saved: it is malformed, or too large");
	if (login->from_browser)
		login_apply(state, login->given, login->from_browser);
	if (read_inner_file(login, files, &written, &err) < 0)
		sink_warn(sink, "what the payload wrote of its login was not saved: %s", err.text);
	else
		login_apply(state, login->given, written);
	hide_cookies(login, state);
	size_t others = login_keep_allowed(state, network);
	/* A mistyped or forgotten --allow must not empty the file. */
	if (others && !count_entries(state) && !count_entries(login->given)) {
		sink_warn(sink, "the login file was left as it was, since this run had no login "
		                "for the sites that it was allowed");
		return NULL;
	}
	AUTO_FREE char *text = json_format(state, true);
	AUTO_JSON cJSON *readable = NULL;
	if (strlen(text) > LOGIN_MAX_SIZE || login_parse(text, &readable, &err) < 0) {
		sink_warn(sink, "the login was not saved: it has grown past 4 MB or %d entries",
		          LOGIN_MAX_ENTRIES);
		return NULL;
	}
	if (others)
		sink_warn(sink,
		          "the login was saved without %zu entr%s of sites that this run was not "
		          "allowed",
		          others, others == 1 ? "y" : "ies");
	return mem_take(&text);
}
