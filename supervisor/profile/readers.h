/* The readers that only one or two rows of keys.def have. setting.h has the general ones. */
#pragma once

#include "supervisor/profile/setting.h"

enum { PROFILE_VERSION = 1 };

setting_reader read_version, read_seccomp_policy, read_flag_or_path, read_recipient,
	read_variable_name, read_mount_shorthand;
int check_variable_name(const char *name, struct error *err);
int check_plain_name(const char *name, struct error *err);

/* The name of an image. A choice may also be REPOSITORY:*, for any tag or digest there. */
setting_reader read_image, read_image_choice;

/* A rule for a site. One that allows may not be as wide as a public suffix. */
setting_reader read_site_rule, read_allow_rule;

/* A rule such as "ask POST /checkout". An API's may not ask. */
setting_reader read_request_rule, read_api_request_rule;

setting_reader read_address, read_address_range, read_port_shorthand, read_proxy_url,
	read_proxy_shorthand;
int check_pinned_name(const char *name, struct error *err);

setting_reader read_api_host, read_header_name, read_host_command;

/* The shorthand is a pattern alone, as for --keep. */
setting_reader read_glob, read_mime_types, read_output_shorthand;
