#include "supervisor/profile/agent.h"

#include "supervisor/profile/network.h"

#define LEVEL(category) \
	{ \
		category, key_choice, .choices = "hand_over confirm task allow" \
	}

static const struct key confirm_keys[] = {
	LEVEL("password_change"),
	LEVEL("security_warning"),
	LEVEL("purchase"),
	LEVEL("delete"),
	LEVEL("send"),
	LEVEL("permission"),
	LEVEL("captcha"),
	LEVEL("run_download"),
	LEVEL("sensitive_data"),
	LEVEL("injection"),
	LEVEL("login"),
	LEVEL("upload"),
	LEVEL("rename"),
	{0},
};

static const struct key rectangle_keys[] = {
	{"x", key_count, .most = 1280, .required = true},
	{"y", key_count, .most = 720, .required = true},
	{"width", key_count, .least = 1, .most = 1280, .required = true},
	{"height", key_count, .least = 1, .most = 720, .required = true},
	{0},
};

static const struct key verify_keys[] = {
	{"url", key_word}, {"text", key_word}, {"selector", key_word}, {"file", key_word}, {0}};

static const struct key secret_keys[] = {
	{"origins", network_read_rule, .shape = KEY_LIST, .required = true}, {0}};

const struct key agent_keys[] = {
	{"model", key_word, KEY_USES(IDENTITY, BASE_ONLY, NO_CHECKS, AGENT)},
	{"url", key_word, KEY_USES(IDENTITY, BASE_ONLY, NO_CHECKS, AGENT)},
	{"task", key_word, KEY_USES(IDENTITY, JOB_SETS, NO_CHECKS, AGENT)},
	{"actions", key_choice, .shape = KEY_LIST, .replaces = true,
         .choices = "click double_click drag keypress move screenshot scroll type wait",
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"sites", network_read_rule, .shape = KEY_LIST,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"secrets", .fields = secret_keys, KEY_MAP,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"storage_state", key_word, KEY_USES(IDENTITY, BASE_ONLY, NO_CHECKS, AGENT)},
	{"masks", key_word, rectangle_keys, KEY_LIST,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"confirm", .fields = confirm_keys, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"verify", .fields = verify_keys, KEY_USES(ONCE_DONE, BASE_ONLY, NO_CHECKS, AGENT)},
	{0},
};
