#include "helpers/recorder/programs.h"

#include "base/path.h"
#include "base/text.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "protocol/recorder.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { PAGE = 4096, MAX_ARGUMENTS = 1024, MAX_READ = 256 * 1024, MAX_RECORDED = 6000 };

static const char *const browser_names[] = {"chrome",
                                            "chromium",
                                            "chromium-browser",
                                            "google-chrome",
                                            "google-chrome-stable",
                                            "chrome-headless-shell",
                                            "headless_shell",
                                            "msedge",
                                            "brave"};

/* One page of the process's memory. Arguments mostly lie together. */
struct memory {
	pid_t pid;
	uint64_t page;
	bool loaded;
	char bytes[PAGE];
	size_t budget;
};

/* The byte at `address`, or -1. */
static int byte_at(struct memory *memory, uint64_t address)
{
	uint64_t page = address - address % PAGE;
	if (!memory->loaded || page != memory->page) {
		struct iovec remote = {(void *)page, PAGE}; /* NOLINT(performance-no-int-to-ptr) */
		memory->page = page;
		memory->loaded = process_vm_readv(memory->pid, &(struct iovec){memory->bytes, PAGE},
		                                  1, &remote, 1, 0) == PAGE;
	}
	return memory->loaded ? (unsigned char)memory->bytes[address % PAGE] : -1;
}

/* NULL unless it is whole, since a part of a secret would not be known for one. */
static char *read_string(struct memory *memory, uint64_t address)
{
	AUTO_BUFFER struct buffer text = {0};
	while (byte_at(memory, address + text.length) >= 0) {
		size_t at = (address + text.length) % PAGE,
		       length = strnlen(memory->bytes + at, PAGE - at);
		if (length >= memory->budget)
			break;
		memory->budget -= length;
		buffer_add(&text, memory->bytes + at, length);
		if (at + length < PAGE)
			return buffer_take(&text);
	}
	return NULL;
}

static bool read_arguments(struct memory *strings, uint64_t array, struct list *arguments)
{
	struct memory pointers = {strings->pid};
	while (array && arguments->count < MAX_ARGUMENTS) {
		uint64_t address = 0;
		for (size_t i = 0; i < sizeof address; i++) {
			int byte = byte_at(&pointers, array++);
			if (byte < 0)
				return false;
			address |= (uint64_t)byte << 8 * i;
		}
		AUTO_FREE char *argument = address ? read_string(strings, address) : NULL;
		if (!argument)
			return !address;
		list_add(arguments, argument);
	}
	return !array;
}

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

bool programs_read(struct programs *programs, const struct seccomp_notif *call,
                   struct program_call *read)
{
	struct memory memory = {(pid_t)call->pid, .budget = MAX_READ};
	const __u64 *arguments = call->data.args + (call->data.nr == SYS_execveat);
	/* The first call is Paddock's own, from memory that nobody else may read. */
	if (!programs->any_started) {
		*read = (struct program_call){NULL, json_strings(programs->settings, "command"),
		                              true};
		read->path = mem_strdup(read->arguments.items[0]);
	} else {
		*read = (struct program_call){read_string(&memory, arguments[0])};
		read->complete =
			read->path && read_arguments(&memory, arguments[1], &read->arguments);
		read->path = read->path ? read->path : mem_strdup("");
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

void programs_report(struct programs *programs, struct program_call *read)
{
	if (++programs->count <= HELPER_MAX_EVENTS) {
		AUTO_JSON cJSON *event = describe(programs->redactor, read);
		report_json(RECORDER_PROGRAM, 0, event);
	}
	mem_release(&read->path);
	list_free(&read->arguments);
}

void programs_report_rest(const struct programs *programs)
{
	if (programs->count > HELPER_MAX_EVENTS)
		report_message(&(struct message){RECORDER_UNREPORTED,
		                                 {(int64_t)programs->count - HELPER_MAX_EVENTS}});
}
