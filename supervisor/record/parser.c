#include "supervisor/record/parser.h"

#include "base/child.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/message.h"
#include "base/pack.h"
#include "base/units.h"

#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_PACK_BYTES (2 * GIB)

/* An event holds a value of the deepest nesting that is allowed, and a list holds the event. */
enum { MAX_DEPTH = JSON_MAX_DEPTH + 4 };

/* Records are read from many places, and a process for each file would make `ps -a` slow. */
static struct child parser = {.pidfd = -1, .channel = -1};

int parser_value(struct buffer *text, cJSON **out, struct error *err)
{
	return json_parse(buffer_text(text), out, err);
}

int parser_lines(struct buffer *text, cJSON **out, struct error *err)
{
	(void)err;
	*out = cJSON_CreateArray();
	const char *line = buffer_text(text);
	for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
		cJSON *value = cJSON_ParseWithLength(line, (size_t)(end - line));
		cJSON_AddItemToArray(*out, value ? value : cJSON_CreateNull());
	}
	return 0;
}

static void write_tree(struct pack *pack, cJSON *value)
{
	uint8_t type = (uint8_t)value->type;
	size_t count = json_length(value);
	PACK(pack, type);
	PACK(pack, value->valuedouble);
	pack_text(pack, &value->valuestring);
	PACK(pack, count);
	JSON_EACH (item, value) {
		pack_text(pack, &item->string);
		write_tree(pack, item);
	}
}

/* A number's text has its digits, if a double cannot hold them; see json_digits. */
static bool is_sound(const cJSON *value)
{
	const char *text = value->valuestring;
	if (value->type == cJSON_String)
		return text;
	if (value->type == cJSON_Number)
		return !isnan(value->valuedouble) &&
		       (!text || !text[strspn(text, "0123456789+-.eE")]);
	return !text && (value->type == cJSON_True || value->type == cJSON_False ||
	                 value->type == cJSON_NULL || value->type == cJSON_Array ||
	                 value->type == cJSON_Object);
}

/* Whatever the child sends, the tree is one that the parser could have made. */
static cJSON *read_tree(struct pack *pack, unsigned depth)
{
	uint8_t type;
	double number;
	size_t count;
	PACK(pack, type);
	PACK(pack, number);
	cJSON *value = cJSON_CreateNumber(isnan(number) ? 0 : number);
	value->type = type;
	pack_text(pack, &value->valuestring);
	PACK(pack, count);
	bool is_object = type == cJSON_Object;
	pack->failed |= !is_sound(value) || depth > MAX_DEPTH ||
	                (count && !is_object && type != cJSON_Array);
	for (size_t i = 0; i < count && !pack->failed; i++) {
		char *name = NULL;
		pack_text(pack, &name);
		cJSON *item = read_tree(pack, depth + 1);
		item->string = name;
		cJSON_AddItemToArray(value, item);
		pack->failed |= is_object != (name != NULL);
	}
	return value;
}

/* The child is a copy of its parent, so a function has the same address in both. */
static bool serve_one(int channel)
{
	struct error err = {0};
	AUTO_PACK struct pack request = {0};
	AUTO_PACK struct pack reply = {0};
	AUTO_BUFFER struct buffer text = {0};
	AUTO_JSON cJSON *value = NULL;
	parser_function *parse = NULL;
	if (pack_receive(channel, MAX_PACK_BYTES, &request) < 0)
		return false;
	PACK(&request, parse);
	pack_data(&request, &text.data, &text.length);
	text.capacity = text.data ? text.length + 1 : 0;
	err.code = -parse(&text, &value, &err);
	if (pack_outcome(&reply, &err) == 0)
		write_tree(&reply, value);
	return pack_send(channel, &reply) == 0;
}

static int start(struct error *err)
{
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_system(err, "cannot start a process to parse JSON");
	if (pid == 0) {
		prctl(PR_SET_NAME, "paddock-parser", 0, 0, 0);
		/* It keeps no other descriptor: some of them hold locks. */
		if (dup2(theirs, 0) == 0 && close_range(1, ~0U, 0) == 0 &&
		    credentials_drop_as_child(CREDENTIALS_NOBODY, err) == 0)
			while (serve_one(0))
				continue;
		_exit(0);
	}
	parser = (struct child){.pid = pid, .pidfd = -1, .channel = fd_take(&ours)};
	return 0;
}

int parser_run(parser_function *parse, struct buffer *text, cJSON **out, struct error *err)
{
	if (geteuid() != 0)
		return parse(text, out, err);
	if (parser.pid && fd_wait(parser.channel, 0, 0) == 0)
		parser_stop();
	if (!parser.pid)
		TRY(start(err));
	AUTO_PACK struct pack request = {0};
	AUTO_PACK struct pack reply = {0};
	AUTO_JSON cJSON *value = NULL;
	struct error outcome = {0};
	PACK(&request, parse);
	pack_data(&request, &text->data, &text->length);
	bool answered = pack_send(parser.channel, &request) == 0 &&
	                pack_receive(parser.channel, MAX_PACK_BYTES, &reply) == 0;
	if (answered && pack_outcome(&reply, &outcome) == 0)
		value = read_tree(&reply, 0);
	if (!answered || !pack_is_finished(&reply)) {
		parser_stop();
		return error_set(err, EIO, "the process that parses JSON has failed");
	}
	if (outcome.code)
		return error_set(err, outcome.code, "%s", outcome.text);
	*out = mem_take(&value);
	return 0;
}

int parser_read(int dir, const char *path, cJSON **out, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (file_read(dir, path, 64 * MIB, &text) < 0)
		return error_system(err, "cannot read %s", path);
	return parser_run(parser_value, &text, out, err) < 0 ? error_context(err, "%s", path) : 0;
}

int parser_recover(int dir, const char *path, cJSON **out, struct error *err)
{
	*out = NULL;
	int result = parser_read(dir, path, out, err);
	return result == -ENOENT || result == -ENOTDIR || result == -EINVAL ? 0 : result;
}

void parser_stop(void)
{
	child_dismiss(&parser);
}
