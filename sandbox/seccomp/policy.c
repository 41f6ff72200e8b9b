#include "sandbox/seccomp/policy.h"

#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#define NATIVE_ARCH "amd64"
#elif defined(__aarch64__)
#define NATIVE_ARCH "arm64"
#else
#error "Paddock supports x86-64 and arm64"
#endif

/* The only capability that counts as held. Docker grants it by default, and Chromium uses it. */
#define HELD_CAPABILITY "CAP_SYS_CHROOT"

struct setting {
	const char *name;
	int type;
};

struct word {
	const char *name;
	uint32_t value;
};

/* `architectures`, `archMap` and `flags` are ignored: only the native ABI is ever allowed. */
static const struct setting policy_keys[] = {
	{"defaultAction", cJSON_String}, {"defaultErrnoRet", cJSON_Number},
	{"defaultErrno", cJSON_String},  {"architectures", cJSON_Array},
	{"archMap", cJSON_Array},        {"flags", cJSON_Array},
	{"syscalls", cJSON_Array},       {"comment", cJSON_String},
	{"$schema", cJSON_String},       {0},
};

static const struct setting rule_keys[] = {
	{"name", cJSON_String},     {"names", cJSON_Array},
	{"action", cJSON_String},   {"errnoRet", cJSON_Number},
	{"errno", cJSON_String},    {"args", cJSON_Array},
	{"includes", cJSON_Object}, {"excludes", cJSON_Object},
	{"comment", cJSON_String},  {0},
};

static const struct setting applicability_keys[] = {
	{"arches", cJSON_Array}, {"caps", cJSON_Array}, {"minKernel", cJSON_String}, {0}};

static const struct setting condition_keys[] = {
	{"index", cJSON_Number}, {"value", cJSON_Number},   {"valueTwo", cJSON_Number},
	{"op", cJSON_String},    {"comment", cJSON_String}, {0},
};

static const struct word actions[] = {
	{"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
	{"SCMP_ACT_LOG", SCMP_ACT_LOG},
	{"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
	{"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
	{"SCMP_ACT_KILL", SCMP_ACT_KILL_THREAD},
	{"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
	{"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
	{0},
};

static const struct word comparisons[] = {
	{"SCMP_CMP_EQ", SCMP_CMP_EQ},
	{"SCMP_CMP_NE", SCMP_CMP_NE},
	{"SCMP_CMP_LT", SCMP_CMP_LT},
	{"SCMP_CMP_LE", SCMP_CMP_LE},
	{"SCMP_CMP_GT", SCMP_CMP_GT},
	{"SCMP_CMP_GE", SCMP_CMP_GE},
	{"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ},
	{0},
};

/* Go, which writes most of these files, spells an absent list or object as null. */
static int check_keys(const cJSON *object, const struct setting *keys, struct error *err)
{
	if (!cJSON_IsObject(object))
		return error_invalid(err, "expected an object, found %s", json_type_name(object));
	JSON_EACH (item, object) {
		struct nearest nearest = {.wrong = item->string};
		const struct setting *key = keys;
		for (; key->name && strcmp(key->name, item->string) != 0; key++)
			text_offer(&nearest, key->name);
		if (!key->name)
			return error_invalid(err, "unknown key \"%s\"; the nearest is \"%s\"",
			                     item->string, nearest.best);
		if (item->type != key->type && !cJSON_IsNull(item))
			return error_invalid(err, "\"%s\" must be %s, not %s", key->name,
			                     json_type_name(&(cJSON){.type = key->type}),
			                     json_type_name(item));
	}
	return 0;
}

static int read_word(const cJSON *object, const char *key, const struct word *words,
                     uint32_t *value, struct error *err)
{
	struct nearest nearest = {.wrong = json_text(object, key, NULL)};
	if (!nearest.wrong)
		return error_invalid(err, "\"%s\" is missing", key);
	for (; words->name; words++) {
		if (strcasecmp(words->name, nearest.wrong) == 0) {
			*value = words->value;
			return 0;
		}
		text_offer(&nearest, words->name);
	}
	return error_invalid(err, "\"%s\" cannot be \"%s\"; the nearest supported value is \"%s\"",
	                     key, nearest.wrong, nearest.best);
}

/* cJSON keeps numbers as doubles, so one past 2^53 may not be the number that was written. */
static int read_number(const cJSON *object, const char *key, uint64_t max, uint64_t *value,
                       struct error *err)
{
	*value = json_count(object, key);
	if ((double)*value != json_number(object, key) || *value > max)
		return error_invalid(err, "\"%s\" must be a whole number from 0 to %lu", key, max);
	return 0;
}

static int read_action(const cJSON *object, const char *key, const char *errno_key,
                       uint32_t *action, struct error *err)
{
	uint64_t code = EPERM;
	TRY(read_word(object, key, actions, action, err));
	if (cJSON_IsNumber(json_get(object, errno_key)))
		TRY(read_number(object, errno_key, 4095, &code, err));
	if (*action == SCMP_ACT_ERRNO(0))
		*action = SCMP_ACT_ERRNO(code);
	return 0;
}

static size_t count_equal(const cJSON *list, const char *text)
{
	size_t count = 0;
	JSON_EACH (item, list)
		count += cJSON_IsString(item) && strcasecmp(item->valuestring, text) == 0;
	return count;
}

static bool is_included(const cJSON *criteria, const char *kernel)
{
	const cJSON *arches = json_get(criteria, "arches");
	const cJSON *caps = json_get(criteria, "caps");
	return (!json_first(arches) || count_equal(arches, NATIVE_ARCH)) &&
	       count_equal(caps, HELD_CAPABILITY) == (size_t)cJSON_GetArraySize(caps) &&
	       strverscmp(kernel, json_text(criteria, "minKernel", "")) >= 0;
}

static bool is_excluded(const cJSON *criteria, const char *kernel)
{
	const char *from = json_text(criteria, "minKernel", "");
	return count_equal(json_get(criteria, "arches"), NATIVE_ARCH) ||
	       count_equal(json_get(criteria, "caps"), HELD_CAPABILITY) ||
	       (*from && strverscmp(kernel, from) >= 0);
}

static int read_condition(const cJSON *object, struct scmp_arg_cmp *condition, struct error *err)
{
	const uint64_t exact = (UINT64_C(1) << 53) - 1;
	uint64_t index;
	uint32_t comparison = 0;
	TRY(check_keys(object, condition_keys, err));
	TRY(read_number(object, "index", POLICY_ARGUMENTS - 1, &index, err));
	TRY(read_number(object, "value", exact, &condition->datum_a, err));
	TRY(read_number(object, "valueTwo", exact, &condition->datum_b, err));
	TRY(read_word(object, "op", comparisons, &comparison, err));
	condition->arg = (unsigned)index;
	condition->op = comparison;
	return 0;
}

static int read_conditions(const cJSON *list, struct policy_rule *rule, struct error *err)
{
	JSON_EACH (item, list) {
		unsigned at = rule->condition_count++;
		if (at == POLICY_ARGUMENTS)
			return error_invalid(err, "\"args\" may have %d items", POLICY_ARGUMENTS);
		if (read_condition(item, &rule->conditions[at], err) < 0)
			return error_context(err, "args[%u]", at);
	}
	return 0;
}

static int store(struct policy *policy, const struct policy_rule *rule, struct error *err)
{
	if (policy->count == POLICY_MAX_RULES)
		return error_invalid(err, "a policy may have %d rules", POLICY_MAX_RULES);
	if (policy->count % 256 == 0)
		policy->rules = mem_resize(policy->rules, policy->count + 256, sizeof *rule);
	policy->rules[policy->count++] = *rule;
	return 0;
}

static bool repeats_an_argument(const struct policy_rule *rule)
{
	for (unsigned i = 0; i < rule->condition_count; i++)
		for (unsigned k = 0; k < i; k++)
			if (rule->conditions[i].arg == rule->conditions[k].arg)
				return true;
	return false;
}

static int add_syscall(struct policy *policy, struct policy_rule rule, const cJSON *name,
                       struct error *err)
{
	if (!cJSON_IsString(name))
		return error_invalid(err, "a name must be a string, not %s", json_type_name(name));
	rule.syscall = seccomp_syscall_resolve_name(name->valuestring);
	/* Skipping a name is safe only where the default refuses the call that was meant. */
	if (rule.syscall == __NR_SCMP_ERROR && rule.action != SCMP_ACT_ALLOW &&
	    (policy->default_action == SCMP_ACT_ALLOW || policy->default_action == SCMP_ACT_LOG))
		return error_invalid(err, "unknown system call \"%s\"", name->valuestring);
	if (rule.syscall < 0)
		return 0;
	if (!repeats_an_argument(&rule))
		return store(policy, &rule, err);
	/* As in Docker, conditions are alternatives once two of them test the same argument. */
	for (unsigned i = 0; i < rule.condition_count; i++) {
		struct policy_rule one = {.syscall = rule.syscall,
		                          .action = rule.action,
		                          .condition_count = 1,
		                          .conditions = {rule.conditions[i]}};
		TRY(store(policy, &one, err));
	}
	return 0;
}

static int read_rule(const cJSON *object, const char *kernel, struct policy *policy,
                     struct error *err)
{
	struct policy_rule rule = {0};
	TRY(check_keys(object, rule_keys, err));
	TRY(read_action(object, "action", "errnoRet", &rule.action, err));
	TRY(read_conditions(json_get(object, "args"), &rule, err));
	const cJSON *includes = json_get(object, "includes");
	const cJSON *excludes = json_get(object, "excludes");
	if (cJSON_IsObject(includes) && check_keys(includes, applicability_keys, err) < 0)
		return error_context(err, "includes");
	if (cJSON_IsObject(excludes) && check_keys(excludes, applicability_keys, err) < 0)
		return error_context(err, "excludes");
	if (!is_included(includes, kernel) || is_excluded(excludes, kernel))
		return 0;
	if (*json_text(object, "name", ""))
		TRY(add_syscall(policy, rule, json_get(object, "name"), err));
	JSON_EACH (name, json_get(object, "names"))
		TRY(add_syscall(policy, rule, name, err));
	return 0;
}

int policy_parse(const char *text, const char *kernel, struct policy *policy, struct error *err)
{
	AUTO_JSON cJSON *document = NULL;
	AUTO_POLICY struct policy read = {0};
	TRY(json_parse(text, &document, err));
	TRY(check_keys(document, policy_keys, err));
	TRY(read_action(document, "defaultAction", "defaultErrnoRet", &read.default_action, err));
	size_t index = 0;
	JSON_EACH (rule, json_get(document, "syscalls")) {
		if (read_rule(rule, kernel, &read, err) < 0)
			return error_context(err, "syscalls[%zu]", index);
		index++;
	}
	*policy = read;
	read.rules = NULL;
	return 0;
}

void policy_free(struct policy *policy)
{
	mem_release(&policy->rules);
	policy->count = 0;
}
