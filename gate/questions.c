#include "gate/questions.h"

#include "base/text.h"
#include "helpers/common/report.h"

#include <stdio.h>
#include <string.h>

enum { MAX_SHOWN = 4000, MAX_TYPE_SHOWN = 200 };

void questions_put(struct questions *questions, struct question *question,
                   struct redactor *redactor, enum question_kind kind, const char *summary)
{
	question->next = questions->open;
	questions->open = question;
	if (questions->are_refused) {
		question->answered = true;
		return;
	}
	question->number = ++questions->asked;
	/* The supervisor refuses the first question past the limit, and notes the limit. Its
	 * refusal of a safety check or hand-over ends the run, so those are always sent. */
	bool ends_run = kind == QUESTION_SAFETY_CHECK || kind == QUESTION_HAND_OVER;
	if (questions->asked > GATE_MAX_QUESTIONS + 1 && !ends_run) {
		question->answered = true;
		return;
	}
	AUTO_FREE char *clean = redact_text(redactor, summary);
	AUTO_FREE char *part = mem_strndup(clean, MAX_SHOWN);
	AUTO_FREE char *safe = text_escape(part);
	struct message message = {GATE_QUESTION, {question->number, kind}};
	bool cut = strlen(clean) > MAX_SHOWN || strlen(safe) > MAX_SHOWN;
	AUTO_FREE char *type =
		redact_text(redactor, question->content_type ? question->content_type : "");
	snprintf(message.text, sizeof message.text, "%.*s%s\n%.*s", MAX_SHOWN, safe,
	         cut ? GATE_QUESTION_CUT : "", MAX_TYPE_SHOWN, type);
	report_message(&message);
}

void questions_end(struct questions *questions, struct question *question)
{
	struct question **link = &questions->open;
	while (*link != question)
		link = &(*link)->next;
	*link = question->next;
	if (!question->answered)
		report_message(&(struct message){GATE_WITHDRAW, {question->number}});
}

void questions_answer(struct questions *questions, int64_t number, bool approved)
{
	for (struct question *question = questions->open; question; question = question->next)
		if (question->number == number && !question->answered) {
			question->answered = true;
			question->approved = approved;
			task_wake(question->task);
		}
}
