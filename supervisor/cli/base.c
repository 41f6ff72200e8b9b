#include "supervisor/cli/base.h"

#include "base/fd.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/caller.h"
#include "supervisor/cli/run_options.h"
#include "supervisor/profile/profile.h"
#include "supervisor/record/record.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

const struct owner *base_take_submitter(struct owner *caller)
{
	*caller = caller_owner();
	caller_become_root();
	return !caller->uid || caller->uid == OWNER_UNCHANGED.uid ? NULL : caller;
}

int base_load(struct run_options *options, struct error *err)
{
	const char *name = options->profile_name;
	AUTO_FREE char *path = mem_format("%s/%s.json", host_current()->profiles_dir, name);
	if (record_check_id(name, err) < 0 || !file_exists(AT_FDCWD, path))
		return error_set(err, ENOENT,
		                 "there is no base profile \"%.80s\"; give the name of a file "
		                 "in %s, without .json",
		                 name, host_current()->profiles_dir);
	TRY(profile_load_trusted(path, &options->profile, err));
	profile_complete(options->profile);
	if (options->is_pooled)
		profile_complete_pool(options->profile);
	run_options_extend_grace(options->profile, false);
	options->base = cJSON_Duplicate(options->profile, true);
	options->base_output_rules = json_length(json_get(options->base, "outputs"));
	return 0;
}

/* An access control list lets this one user read the folder, whatever groups the user shares. On a
 * filesystem without such lists, the files can still be opened by name. */
static void let_list(int dir, uid_t user)
{
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} list = {{POSIX_ACL_XATTR_VERSION},
	          {{ACL_USER_OBJ, ACL_READ | ACL_WRITE | ACL_EXECUTE},
	           {ACL_USER, ACL_READ | ACL_EXECUTE, user},
	           {ACL_GROUP_OBJ, ACL_EXECUTE},
	           {ACL_MASK, ACL_READ | ACL_EXECUTE},
	           {ACL_OTHER, ACL_EXECUTE}}};
	fsetxattr(dir, "system.posix_acl_access", &list, sizeof list, 0);
}

/* Makes the caller's folder in `parent`. It stays root's: in one of the caller's, a link could lead
 * root's writes elsewhere. */
static int make_folder(const struct run_options *options, const char *parent, char **path,
                       struct error *err)
{
	*path = mem_format("%s/%u", parent, options->submitter ? options->submitter->uid : 0);
	AUTO_CLOSE int dir = file_open_directory(AT_FDCWD, *path, 0711);
	if (dir < 0)
		return error_system(err, "cannot make %s", *path);
	if (options->submitter)
		let_list(dir, options->submitter->uid);
	return 0;
}

static int choose_debug_folder(struct run_options *options, struct error *err)
{
	const cJSON *debug = json_get(options->profile, "debug");
	AUTO_FREE char *folder = NULL;
	if (!debug || cJSON_IsFalse(debug))
		return 0;
	TRY(make_folder(options,
	                cJSON_IsString(debug) ? debug->valuestring : host_current()->spool_dir,
	                &folder, err));
	json_set_text(options->profile, "debug", folder);
	return 0;
}

int base_choose_spool(struct run_options *options, char **spool, struct error *err)
{
	TRY(choose_debug_folder(options, err));
	if (options->out_dir || !(json_first(json_get(options->profile, "outputs")) ||
	                          json_get(options->profile, "workspace")))
		return 0;
	TRY(make_folder(options, host_current()->spool_dir, spool, err));
	options->out_dir = *spool;
	return 0;
}
