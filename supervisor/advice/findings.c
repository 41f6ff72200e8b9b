#include "supervisor/advice/findings.h"

void findings_add(cJSON *findings, const char *check, const char *status, const char *detail)
{
	cJSON *finding = cJSON_CreateObject();
	json_set_text(finding, "check", check);
	json_set_text(finding, "status", status);
	json_set_text(finding, "detail", detail);
	cJSON_AddItemToArray(findings, finding);
}

bool findings_conclude(cJSON *findings, const char *check, const struct error *err,
                       const char *praise)
{
	findings_add(findings, check, err ? FINDING_FAILED : FINDING_OK, err ? err->text : praise);
	return !err;
}
