/* A profile as typed settings, so that a misspelt key does not compile: `limits.memory` of the JSON
 * is `settings->limits.memory`. keys.def has the members.
 *
 * A key that is absent reads as zero. Each object also has `json`, its canonical form, which is
 * NULL if it is absent; and in a map, its `name`. A list or map of objects has `json`, `items` and
 * `count`. The settings point into the JSON that they were read from. */
#pragma once

#include "base/json.h"

struct optional_number {
	bool given;
	double value;
};

/* With a text, `on` is true. */
struct flag_or_text {
	bool on;
	const char *text;
};

#define MEMBER_FLAG bool
#define MEMBER_COUNT uint64_t
#define MEMBER_MILLISECONDS uint64_t
#define MEMBER_NUMBER double
#define MEMBER_OPTIONAL struct optional_number
#define MEMBER_TEXT const char *
#define MEMBER_FLAG_OR_TEXT struct flag_or_text
#define MEMBER_TEXTS struct list
#define MEMBER_JSON const cJSON *

#define OBJECT(object) \
	struct object##_settings { \
		const cJSON *json; \
		const char *name;
// clang-format off
#define END };
// clang-format on
#define KEY(object, key, kind, ...) MEMBER_##kind key;
#define ONE(object, key, inner, ...) struct inner##_settings key;
#define LIST(object, key, inner, ...) \
	struct { \
		const cJSON *json; \
		struct inner##_settings *items; \
		size_t count; \
	} key;
#define MAP LIST

#include "supervisor/profile/keys.def"

#undef OBJECT
#undef END
#undef KEY
#undef ONE
#undef LIST
#undef MAP

#define AUTO_SETTINGS AUTO(settings_free)

/* `profile` is canonical; see setting.h. */
struct profile_settings settings_read(const cJSON *profile);

void settings_free(struct profile_settings *settings);
