#include "helpers/collector/content.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define BOM "\xef\xbb\xbf"

static const struct {
	/* Each extension has a dot on either side. */
	const char *extensions;
	const char *bytes;
	size_t offset;
} signatures[] = {
	{".pdf.", "%PDF-"},
	{".png.", "\x89PNG\r\n\x1a\n"},
	{".jpg.jpeg.", "\xff\xd8\xff"},
	{".gif.", "GIF8"},
	{.extensions = ".webp.", .bytes = "WEBP", .offset = 8},
	{.extensions = ".wav.", .bytes = "WAVE", .offset = 8},
	{.extensions = ".mp4.m4a.avif.heic.", .bytes = "ftyp", .offset = 4},
	{".webm.mkv.", "\x1a\x45\xdf\xa3"},
	{".zip.docx.xlsx.pptx.odt.ods.odp.epub.jar.", "PK"},
	{".doc.xls.ppt.", "\xd0\xcf\x11\xe0"},
	{".gz.tgz.", "\x1f\x8b"},
	{".bz2.", "BZh"},
	{".xz.", "\3757zXZ"},
	{".zst.", "\x28\xb5\x2f\xfd"},
	{".7z.", "7z\xbc\xaf"},
	{.extensions = ".tar.", .bytes = "ustar", .offset = 257},
	{".parquet.", "PAR1"},
	{".sqlite.sqlite3.", "SQLite format 3"},
	{".rtf.", "{\\rtf"},
};

#define DATA_EXTENSIONS ".csv.tsv.json.jsonl.ndjson."

int content_open(magic_t *magic, struct error *err)
{
	*magic = mem_check(
		magic_open(MAGIC_MIME_TYPE | MAGIC_NO_CHECK_COMPRESS | MAGIC_NO_CHECK_ELF));
	if (magic_load(*magic, NULL) < 0)
		return error_set(err, ENOENT, "libmagic: %s; install its database",
		                 magic_error(*magic));
	return 0;
}

static const char *without_bom(const struct buffer *sample)
{
	return buffer_text(sample) + (text_starts_with(buffer_text(sample), BOM) ? strlen(BOM) : 0);
}

static const char *type_of(magic_t magic, const struct buffer *sample)
{
	const char *start = without_bom(sample);
	const char *type =
		magic_buffer(magic, start, sample->length - (size_t)(start - buffer_text(sample)));
	return type ? type : "application/octet-stream";
}

/* libmagic says text/plain for short, ragged or semicolon CSV, and for truncated JSON. */
static bool plain_text_may_be(const char *wanted, const struct buffer *sample)
{
	const char *text = without_bom(sample);
	AUTO_FREE char *line = mem_strndup(text, strcspn(text, "\r\n"));
	if (strcmp(wanted, "text/csv") == 0 || strcmp(wanted, "text/tab-separated-values") == 0)
		return strpbrk(text, ",;\t") || !strchr(line, ' ');
	if (strcmp(wanted, "application/json") == 0)
		return sample->length == CONTENT_SAMPLE &&
		       strspn(text + strspn(text, " \t\r\n"), "{[");
	return strcmp(wanted, "text/markdown") == 0;
}

char *content_check_type(magic_t magic, const struct buffer *sample, const cJSON *types)
{
	const char *found = type_of(magic, sample);
	AUTO_LIST struct list names = {0};
	JSON_EACH (type, types) {
		const char *wanted = type->valuestring;
		if (fnmatch(wanted, found, 0) == 0 ||
		    (strcmp(wanted, "text/csv") == 0 && strcmp(found, "application/csv") == 0) ||
		    (strcmp(wanted, "text/plain") == 0 && strcmp(found, "text/csv") == 0) ||
		    (strcmp(found, "text/plain") == 0 && plain_text_may_be(wanted, sample)))
			return NULL;
		list_add(&names, wanted);
	}
	AUTO_FREE char *wanted = list_join(&names, " or ");
	return mem_format("its content is %s, not %s", found, wanted);
}

char *content_check_name(magic_t magic, const struct buffer *sample, const char *path)
{
	const char *dot = strrchr(path, '.');
	if (!dot || !dot[1])
		return NULL;
	AUTO_FREE char *dotted = mem_format("%s.", dot);
	bool wrong = strcasestr(DATA_EXTENSIONS, dotted) &&
	             strcmp(type_of(magic, sample), "text/html") == 0;
	for (size_t i = 0; i < COUNT_OF(signatures); i++)
		if (strcasestr(signatures[i].extensions, dotted))
			wrong = sample->length <= signatures[i].offset ||
			        !text_starts_with(sample->data + signatures[i].offset,
			                          signatures[i].bytes);
	return wrong ? mem_format("its content is %s, not what %s promises", type_of(magic, sample),
	                          dot)
	             : NULL;
}
