#include "view/terminal/doctor.h"
#include "cli/cli.h"
#include "cli/target_flags.h"
#include "view/json/doctor.h"

struct options {
	struct target target;
	bool json;
};

static const struct cli_flag flags[] = {
	TARGET_FLAGS(struct options, target),
	{"json", NULL, "print one JSON object", cli_set_switch, offsetof(struct options, json)},
	{0},
};

static int run(int argc, char **argv)
{
	struct options options = {0};
	int operand = cli_parse(&cli_doctor, argc, argv, &options);
	const char *problem = target_flags_finish(&options.target);
	char error[DOCTOR_TEXT_SIZE];
	struct doctor doctor;
	int status;

	if (operand < argc)
		return cli_fail("doctor takes flags only, not %s; try hooklag doctor --port 443",
				argv[operand]);
	if (problem)
		return cli_fail("%s", problem);
	if (doctor_run(&options.target, &doctor, error, sizeof(error))) {
		status = cli_fail("%s", error);
	} else {
		(options.json ? doctor_print_json : doctor_print_text)(stdout, &doctor);
		status = doctor_findings_have_problem(&doctor.findings) ? CLI_FOUND_PROBLEM
									: CLI_DONE;
	}
	doctor_free(&doctor);
	return status;
}

const struct cli_command cli_doctor = {
	.name = "doctor",
	.usage = "--port N [FLAGS]",
	.summary = "Say what trace would find and see, and what is waiting now; attaches nothing",
	.flags = flags,
	.examples = "  sudo hooklag doctor --port 443\n"
		    "  sudo hooklag doctor --port 443 --entry usdt:/srv/shop:shop:entry\n"
		    "  sudo hooklag doctor --port 80 --netns any\n"
		    "  sudo hooklag doctor --pid 4021 --json\n",
	.run = run,
};
