/* Holds the files of a survey against the output rules. */
#pragma once

#include "helpers/collector/content.h"
#include "helpers/collector/survey.h"
#include "policy/redact/redact.h"

struct judge {
	const cJSON *rules;
	uint64_t max_bytes;
	magic_t magic;
	/* The first is for words, and the second knows only declared secrets. */
	struct redactor *redactor, *declared;
	const cJSON *full_spans;
};

/* Marks each item that is matched, and each that fails. Returns why the outputs as a whole are
 * rejected, or NULL. */
char *judge_survey(const struct judge *judge, struct survey *survey);

/* Why an item that no rule matches is left behind. */
const char *judge_explain_unmatched(const struct judge *judge, const struct item *item);
