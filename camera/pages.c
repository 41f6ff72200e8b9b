/* The pages of a browser that has no screen, through DevTools. The browser sends a frame of a page
 * whenever that changes. */
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "camera/camera.h"
#include "relay/devtools.h"

#include <string.h>

/* A page that sends more frames in a round, as with a video, rests until the next. */
enum { MAX_PAGES = 64, ROUND_MS = 200, FRAMES_IN_A_ROUND = 3, BLANK_MS = 1000 };
enum { MAX_WIDTH = 1920, MAX_HEIGHT = 1200, THUMBNAIL_SCALE = 8 };

struct page {
	/* NULL in a free entry. */
	char *session;
	char *target, *address;
	struct digest last;
	unsigned frames_in_round;
	/* It has had a frame; and it has gone to another address since the last. */
	bool has_shown, has_moved;
	/* A blank frame counts only once it has been the newest for a while. Paddock and Playwright
	 * both open blank pages for a moment, to read a login. */
	struct buffer blank;
	uint64_t blank_since_ms;
};

struct pages {
	struct sender *sender;
	struct devtools devtools;
	struct page items[MAX_PAGES];
	/* The address of the last frame's page. */
	char *shown;
};

/* The last frame must not pass for that of a later address. */
static void forget(struct pages *pages, struct page *page)
{
	if (page->has_moved && (page->has_shown || !pages->shown)) {
		AUTO_FREE char *action =
			mem_format("close %s before it could be recorded", page->address);
		sender_send_action(pages->sender, action);
	}
	mem_release(&page->session);
	mem_release(&page->target);
	mem_release(&page->address);
	buffer_free(&page->blank);
	*page = (struct page){0};
}

static void close_pages(struct pages *pages)
{
	for (size_t i = 0; i < MAX_PAGES; i++)
		forget(pages, &pages->items[i]);
	websocket_close(&pages->devtools.socket);
	mem_release(&pages->shown);
}

/* `id` is a session's or a target's. */
static struct page *find(struct pages *pages, const char *id)
{
	for (struct page *page = pages->items; page < pages->items + MAX_PAGES; page++)
		if (page->session &&
		    (strcmp(page->session, id) == 0 || strcmp(page->target, id) == 0))
			return page;
	return NULL;
}

static void start_screencast(struct pages *pages, const struct page *page)
{
	cJSON *params = cJSON_CreateObject();
	json_set_text(params, "format", "jpeg");
	json_set_count(params, "quality", SENDER_JPEG_QUALITY);
	json_set_count(params, "maxWidth", MAX_WIDTH);
	json_set_count(params, "maxHeight", MAX_HEIGHT);
	devtools_send(&pages->devtools, page->session, "Page.startScreencast", params);
}

/* The query is left out, since it often holds secrets. */
static void note_address(struct page *page, const cJSON *event)
{
	const char *url = json_text(event, "params.targetInfo.url", "");
	char *address = mem_strndup(url, strcspn(url, "?#,"));
	page->has_moved |= text_starts_with(address, "http") &&
	                   (!page->address || strcmp(address, page->address) != 0);
	mem_release(&page->address);
	page->address = address;
}

static void attach(struct pages *pages, const cJSON *event)
{
	struct page *page = pages->items;
	while (page < pages->items + MAX_PAGES && page->session)
		page++;
	if (page == pages->items + MAX_PAGES ||
	    strcmp(json_text(event, "params.targetInfo.type", ""), "page") != 0)
		return;
	page->session = mem_strdup(json_text(event, "params.sessionId", ""));
	page->target = mem_strdup(json_text(event, "params.targetInfo.targetId", ""));
	note_address(page, event);
	start_screencast(pages, page);
}

static bool is_blank(tjhandle decoder, const struct buffer *image)
{
	unsigned char small[MAX_WIDTH / THUMBNAIL_SCALE * (MAX_HEIGHT / THUMBNAIL_SCALE)];
	const unsigned char *bytes = (const unsigned char *)image->data;
	int width, height, sampling, colours;
	if (tjDecompressHeader3(decoder, bytes, image->length, &width, &height, &sampling,
	                        &colours) < 0 ||
	    width < 1 || height < 1 || width > MAX_WIDTH || height > MAX_HEIGHT)
		return false;
	width = (width + THUMBNAIL_SCALE - 1) / THUMBNAIL_SCALE;
	height = (height + THUMBNAIL_SCALE - 1) / THUMBNAIL_SCALE;
	return tjDecompress2(decoder, bytes, image->length, small, width, 0, height, TJPF_GRAY,
	                     0) == 0 &&
	       memcmp(small, small + 1, (size_t)width * (size_t)height - 1) == 0;
}

static void show(struct pages *pages, struct page *page, const struct buffer *image)
{
	page->has_shown = true;
	page->has_moved = false;
	if (!pages->shown || strcmp(pages->shown, page->address) != 0) {
		AUTO_FREE char *action = mem_format("show %s", page->address);
		mem_release(&pages->shown);
		pages->shown = mem_strdup(page->address);
		sender_send_action(pages->sender, action);
	}
	sender_send_frame(pages->sender, image->data, image->length);
	for (size_t i = 0; i < MAX_PAGES; i++)
		buffer_free(&pages->items[i].blank);
}

static void take_frame(struct pages *pages, struct page *page, const cJSON *event)
{
	static const char *const acknowledged[] = {"sessionId", NULL};
	devtools_send(&pages->devtools, page->session, "Page.screencastFrameAck",
	              json_pick(json_get(event, "params"), acknowledged));
	if (++page->frames_in_round == FRAMES_IN_A_ROUND)
		devtools_send(&pages->devtools, page->session, "Page.stopScreencast", NULL);
	if (page->frames_in_round > FRAMES_IN_A_ROUND)
		return;
	AUTO_BUFFER struct buffer image = sender_decode_base64(json_text(event, "params.data", ""));
	struct digest digest = digest_of(image.data, image.length);
	if (strcmp(digest.hex, page->last.hex) == 0)
		return;
	page->last = digest;
	buffer_free(&page->blank);
	if (is_blank(pages->sender->decoder, &image)) {
		buffer_add(&page->blank, image.data, image.length);
		page->blank_since_ms = clock_monotonic_ms();
	} else {
		show(pages, page, &image);
	}
}

static void take_event(struct pages *pages, const cJSON *event)
{
	const char *method = json_text(event, "method", "");
	struct page *page;
	if (strcmp(method, "Target.attachedToTarget") == 0)
		attach(pages, event);
	else if (strcmp(method, "Target.detachedFromTarget") == 0 &&
	         (page = find(pages, json_text(event, "params.sessionId", ""))))
		forget(pages, page);
	else if (strcmp(method, "Target.targetInfoChanged") == 0 &&
	         (page = find(pages, json_text(event, "params.targetInfo.targetId", ""))))
		note_address(page, event);
	else if (strcmp(method, "Page.screencastFrame") == 0 &&
	         (page = find(pages, json_text(event, "sessionId", ""))))
		take_frame(pages, page, event);
}

static void end_round(struct pages *pages)
{
	for (struct page *page = pages->items; page < pages->items + MAX_PAGES; page++) {
		if (page->frames_in_round >= FRAMES_IN_A_ROUND)
			start_screencast(pages, page);
		page->frames_in_round = 0;
		if (page->blank.length && clock_monotonic_ms() - page->blank_since_ms >= BLANK_MS &&
		    strcmp(page->address, "about:blank") != 0)
			show(pages, page, &page->blank);
	}
}

int pages_follow(struct sender *sender, struct error *err)
{
	AUTO(close_pages)
	struct pages pages = {.sender = sender, .devtools.socket = WEBSOCKET_NONE};
	struct websocket *socket = &pages.devtools.socket;
	AUTO_JSON cJSON *version = NULL;
	TRY(devtools_get(DEVTOOLS_VERSION, &version, err));
	TRY(devtools_connect(version, socket, err));
	devtools_send(&pages.devtools, NULL, "Target.setDiscoverTargets",
	              cJSON_Parse("{\"discover\":true}"));
	devtools_send(&pages.devtools, NULL, "Target.setAutoAttach",
	              cJSON_Parse("{\"autoAttach\":true,\"waitForDebuggerOnStart\":false,"
	                          "\"flatten\":true}"));
	for (uint64_t round_began_ms = clock_monotonic_ms();;) {
		if (clock_monotonic_ms() - round_began_ms >= ROUND_MS) {
			end_round(&pages);
			round_began_ms = clock_monotonic_ms();
		}
		if (!websocket_has_input(socket, ROUND_MS / 2))
			continue;
		if (websocket_read(socket) < 0)
			return 0;
		AUTO_JSON cJSON *event = devtools_parse(&socket->message);
		take_event(&pages, event);
	}
}
