#include "supervisor/profile/agent.h"

#include "supervisor/profile/network.h"

#define LEVEL(category) \
	{ \
		category, setting_choice, .choices = "hand_over confirm task allow" \
	}

static const struct setting confirm_keys[] = {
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

static const struct setting rectangle_keys[] = {
	{"x", setting_count, .max = 1280, .required = true},
	{"y", setting_count, .max = 720, .required = true},
	{"width", setting_count, .min = 1, .max = 1280, .required = true},
	{"height", setting_count, .min = 1, .max = 720, .required = true},
	{0},
};

static const struct setting verify_keys[] = {{"url", setting_word},
                                             {"text", setting_word},
                                             {"selector", setting_word},
                                             {"file", setting_word},
                                             {0}};

static const struct setting secret_keys[] = {
	{"origins", network_read_rule, .shape = SETTING_LIST, .required = true}, {0}};

const struct setting agent_keys[] = {
	{"model", setting_word, SETTING_USES(IDENTITY, BASE_ONLY, NO_CHECKS, AGENT)},
	{"url", setting_word, SETTING_USES(IDENTITY, BASE_ONLY, NO_CHECKS, AGENT)},
	{"task", setting_word, SETTING_USES(IDENTITY, JOB_SETS, NO_CHECKS, AGENT)},
	{"actions", setting_choice, .shape = SETTING_LIST, .replaces = true,
         .choices = "click double_click drag keypress move screenshot scroll type wait",
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"sites", network_read_rule, .shape = SETTING_LIST,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"secrets", .fields = secret_keys, SETTING_MAP,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"storage_state", setting_word, SETTING_USES(IDENTITY, BASE_ONLY, NO_CHECKS, AGENT)},
	{"masks", setting_word, rectangle_keys, SETTING_LIST,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"confirm", .fields = confirm_keys, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"verify", .fields = verify_keys, SETTING_USES(ONCE_DONE, BASE_ONLY, NO_CHECKS, AGENT)},
	{0},
};
