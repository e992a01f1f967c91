# shellcheck shell=bash
# How scripts/test runs a stage and counts its result. The caller sets LOGS to an empty folder.
# Stages may run at the same time, so each leaves its output and its counts in files there.

# Prints how many tests a log shows passed and not passed. A skipped test has not passed, and
# neither has a cmocka test that began and never ended.
count_tests() {
	awk '/^\[ RUN      \]/ { failed++ }
	     /^\[       OK \]/ { failed--; passed++ }
	     /^[0-9]+ [a-z]+.* in [0-9.]+s/ {
		for (i = 2; i <= NF; i++) {
			if ($i ~ /^passed/) passed += $(i - 1)
			if ($i ~ /^(failed|error|skipped|xfailed|xpassed)/) failed += $(i - 1)
		}
	     }
	     END { print passed + 0, failed + 0 }' "$1"
}

# stage KIND NAME COMMAND...: what counts as passed depends on KIND.
#   step    nothing: it only installs or builds
#   check   the command as a whole, as one
#   tests   each test that its output shows; if it shows none, the stage has failed
# A command that fails always counts as at least one failure.
stage() {
	local kind=$1 name=$2 started=$SECONDS status=0 passed=0 failed=0 tally=
	"${@:3}" >"$LOGS/$name.log" 2>&1 </dev/null || status=$?
	case $kind in
	check) passed=$((status == 0)) ;;
	tests)
		read -r passed failed < <(count_tests "$LOGS/$name.log")
		((passed + failed > 0)) || failed=1
		;;
	esac
	((status == 0 || failed > 0)) || failed=1
	echo "$passed $failed" >"$LOGS/$name.count"
	[ "$kind" = step ] || printf -v tally '  %4d of %d' "$passed" $((passed + failed))
	printf '%-14s %-6s %4d s%s\n' "$name" "$( ((failed)) && echo FAILED || echo ok)" \
		$((SECONDS - started)) "$tally"
	((failed == 0))
}

# Waits for every stage, shows the logs of those that failed, prints the totals and exits.
finish() {
	local count passed failed all_passed=0 all_failed=0
	wait
	for count in "$LOGS"/*.count; do
		read -r passed failed <"$count"
		((all_passed += passed, all_failed += failed))
		if ((failed)); then
			printf '\n== %s\n' "${count%.count}.log"
			grep -vE '^\[ +(RUN|OK) +\]' "${count%.count}.log" | tail -n 300
		fi
	done
	printf '\n%d s in all\n%d passed, %d failed\n' "$SECONDS" "$all_passed" "$all_failed"
	exit $((all_failed > 0))
}
