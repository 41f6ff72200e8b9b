#include "helpers/recorder/programs.h"

#include "base/path.h"
#include "base/text.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "protocol/recorder.h"

#include <string.h>

enum { MAX_RECORDED = 6000 };

static const char *const browser_names[] = {"chrome",
                                            "chromium",
                                            "chromium-browser",
                                            "google-chrome",
                                            "google-chrome-stable",
                                            "chrome-headless-shell",
                                            "headless_shell",
                                            "msedge",
                                            "brave"};

static bool is_firefox(const char *path)
{
	const char *name = path_name(path);
	return strcmp(name, "firefox") == 0 || strcmp(name, "firefox-esr") == 0 ||
	       strcmp(name, "firefox-bin") == 0;
}

static bool is_browser(const char *path, const char *browser)
{
	for (size_t i = 0; i < COUNT_OF(browser_names); i++)
		if (strcmp(path_name(path), browser_names[i]) == 0)
			return true;
	return is_firefox(path) || (*path && strcmp(path, browser) == 0);
}

/* Chromium takes a switch with one dash or two, and with any value. */
static bool has_switch(const struct list *arguments, const char *name)
{
	for (size_t i = 1; i < arguments->count; i++) {
		const char *word = arguments->items[i] + strspn(arguments->items[i], "-");
		if (word != arguments->items[i] && text_starts_with(word, name) &&
		    strchr("=", word[strlen(name)]))
			return true;
	}
	return false;
}

static bool check_browser(struct programs *programs, const struct program_call *call)
{
	if (!is_browser(call->path, json_text(programs->settings, "browser", "")) ||
	    has_switch(&call->arguments, "type"))
		return true;
	bool firefox = is_firefox(call->path);
	bool sandboxed = firefox ? programs->suits_firefox
	                         : call->complete && !has_switch(&call->arguments, "no-sandbox");
	if (!programs->reported[sandboxed])
		report_message(&(struct message){RECORDER_BROWSER, {sandboxed, firefox}});
	programs->reported[sandboxed] = true;
	return sandboxed || !json_flag(programs->settings, "require_browser_sandbox");
}

bool programs_admit(struct programs *programs, struct program_call *read)
{
	/* The first call is Paddock's own, from memory that nobody else may read. */
	if (!programs->any_started) {
		arguments_free(read);
		*read = (struct program_call){NULL, json_strings(programs->settings, "command"),
		                              true};
		read->path = mem_strdup(read->arguments.items[0]);
	}
	programs->any_started = true;
	return check_browser(programs, read);
}

/* Cuts the list to about `room` bytes, and returns whether it was whole. */
static bool shorten(cJSON *texts, size_t room)
{
	bool whole = true;
	for (cJSON *item = json_first(texts), *next; item; item = next) {
		next = item->next;
		size_t size = strlen(item->valuestring) + 4;
		whole &= size <= room;
		if (room < 4)
			cJSON_Delete(cJSON_DetachItemViaPointer(texts, item));
		else if (size > room)
			item->valuestring[room - 4] = '\0';
		room -= size < room ? size : room;
	}
	return whole;
}

/* The fields of its event, redacted, and cut to fit a message. */
static cJSON *describe(struct redactor *redactor, const struct program_call *call)
{
	cJSON *event = cJSON_CreateObject();
	json_set_text(event, "path", call->path);
	cJSON *arguments = json_set(event, "arguments", json_new_strings(&call->arguments));
	redact_fields(redactor, event);
	char *path = json_get(event, "path")->valuestring;
	path[strnlen(path, MAX_RECORDED / 8)] = '\0';
	bool whole = call->complete;
	/* Escapes can make the text six times as long. */
	for (size_t room = MAX_RECORDED;; room /= 2) {
		whole &= shorten(arguments, room);
		json_set(event, "truncated", cJSON_CreateBool(!whole));
		AUTO_FREE char *text = json_format(event, false);
		if (strlen(text) < MESSAGE_TEXT_SIZE || !room)
			return event;
	}
}

void programs_report(struct programs *programs, const struct program_call *read)
{
	if (++programs->count <= HELPER_MAX_EVENTS) {
		AUTO_JSON cJSON *event = describe(programs->redactor, read);
		report_json(RECORDER_PROGRAM, 0, event);
	}
}

void programs_report_rest(const struct programs *programs)
{
	if (programs->count > HELPER_MAX_EVENTS)
		report_message(&(struct message){RECORDER_UNREPORTED,
		                                 {(int64_t)programs->count - HELPER_MAX_EVENTS}});
}
