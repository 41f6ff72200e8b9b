/* Asks a person for approval. The supervisor keeps the queue; a task waits here for its answer. */
#pragma once

#include "gate/io/task.h"
#include "policy/redact/redact.h"
#include "protocol/gate.h"

struct question {
	struct question *next;
	struct task *task;
	/* Of a held request, or NULL. */
	const char *content_type;
	int64_t number;
	bool answered, approved;
};

struct questions {
	struct question *open;
	int64_t asked;
	/* Each is refused at once, and nobody hears of it. */
	bool are_refused;
};

/* Sends the question, with `summary` redacted and truncated. The answer wakes its task. */
void questions_put(struct questions *questions, struct question *question,
                   struct redactor *redactor, enum question_kind kind, const char *summary);

/* Forgets the question, and withdraws it if it has no answer. */
void questions_end(struct questions *questions, struct question *question);

void questions_answer(struct questions *questions, int64_t number, bool approved);
