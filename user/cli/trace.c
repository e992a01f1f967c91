#include "collector/session.h"

static int run(int argc, char **argv)
{
	struct trace_options options;
	int status = trace_options_read(&cli_trace, argc, argv, &options);

	if (status == CLI_DONE)
		status = trace_session_run(&options);
	trace_options_free(&options);
	return status;
}

const struct cli_command cli_trace = {
	.name = "trace",
	.usage = "--port N [FLAGS]",
	.summary = "Attach to a running receiver and show where each callback's time goes",
	.flags = trace_flags,
	.examples = "  sudo hooklag trace --port 443\n"
		    "  sudo hooklag trace --port 443 --path /webhooks --duration 1m\n"
		    "  sudo hooklag trace --port 443 --entry usdt:/srv/shop:shop:entry\n"
		    "  sudo hooklag trace --pid 4312 --json > callbacks.jsonl\n"
		    "  sudo hooklag trace --port 443 --db callbacks.db --retain 14d --quiet\n",
	.run = run,
};
