#include "diagnose/container_advice.h"

#include <ctype.h>
#include <string.h>

#include "diagnose/wording.h"

static bool is_plain(const char *name)
{
	bool is_word = isalnum((unsigned char)*name);

	for (; *name; name++)
		is_word &= isalnum((unsigned char)*name) || strchr("-_.", *name);
	return is_word;
}

static const char *plain_or(const char *name, const char *otherwise)
{
	return is_plain(name) ? name : otherwise;
}

#define NAMESPACE(container) plain_or((container)->pod_namespace, "NAMESPACE")
#define POD(container) plain_or((container)->pod, "POD")
#define NAME(container) plain_or((container)->name, "CONTAINER")

/* One of LXC or systemd-nspawn has no such id, and nor has one that no engine made. */
static bool has_engines_id(const struct container *container)
{
	return *container->id && !container->id[strspn(container->id, "0123456789abcdef")];
}

static bool has_engines_name(const struct container *container)
{
	return has_engines_id(container) && !workload_is_only_an_id(container);
}

static void look_in_pod(char *next, const struct container *container, enum cause cause,
			bool was_replaced)
{
	const char *space = NAMESPACE(container), *pod = POD(container);

	if (cause == CAUSE_HANDLER_STARVED || cause == CAUSE_HANDLER_CPU ||
	    cause == CAUSE_EDGE_STALLED || cause == CAUSE_TLS_SLOW)
		wording_add(
			next,
			"`kubectl -n %s describe pod %s` shows the container's CPU request and limit; resources.limits.cpu is what throttles it.",
			space, pod);
	else if (cause == CAUSE_UPSTREAM_FAILING || cause == CAUSE_APP_PAUSED)
		wording_add(
			next,
			"`kubectl -n %s describe pod %s` shows its restarts, its failed probes and its memory limit.",
			space, pod);
	wording_add(next, "Its log: `kubectl -n %s logs %s -c %s%s`.", space, pod, NAME(container),
		    was_replaced ? " --previous" : "");
}

static void look_in_container(char *next, const struct container *container, enum cause cause,
			      const int64_t signs[SIGN_COUNT])
{
	const char *name = NAME(container);

	if (signs[SIGN_QUOTA] || signs[SIGN_SHARED_QUOTA])
		wording_add(next, "`docker update --cpus N %s` raises the container's CPU limit.",
			    name);
	else if (cause == CAUSE_HANDLER_STARVED || cause == CAUSE_HANDLER_CPU ||
		 cause == CAUSE_EDGE_STALLED || cause == CAUSE_TLS_SLOW)
		wording_add(next, "`docker stats %s` shows the container's use of CPU.", name);
	else if (signs[SIGN_FROZEN])
		wording_add(next,
			    "`docker events --since 1h --filter container=%s` shows its pauses.",
			    name);
	wording_add(next, "Its log: `docker logs %s`, or the same with podman or nerdctl.", name);
}

void container_advice_look(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container,
			   enum cause cause, const int64_t signs[SIGN_COUNT], bool was_replaced)
{
	if (*container->pod)
		look_in_pod(next, container, cause, was_replaced);
	else if (has_engines_name(container))
		look_in_container(next, container, cause, signs);
	else if (has_engines_id(container))
		wording_add(next, "Look for %s in `docker ps` or `crictl ps`.", NAME(container));
}

void container_advice_replace(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container)
{
	if (*container->pod)
		wording_add(
			next,
			"Look into the cause, and keep its log. `kubectl -n %s delete pod %s` then has its controller replace it.",
			NAMESPACE(container), POD(container));
	else if (has_engines_name(container))
		wording_add(
			next,
			"Take it out of the balancer, and look into the cause. `docker restart %s` then starts it afresh.",
			NAME(container));
	else
		wording_add(next, "Take %s out of the balancer, then look into the cause.",
			    NAME(container));
}

void container_advice_roll_back(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container)
{
	int length = workload_of(container).deployment_length;

	if (length && is_plain(container->pod))
		wording_add(
			next,
			"`kubectl -n %s rollout undo deployment/%.*s` goes back to its previous version.",
			NAMESPACE(container), length, container->pod);
}

void container_advice_cordon(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container)
{
	if (*container->pod)
		wording_add(
			next,
			"`kubectl -n %s get pod %s -o wide` gives the node's name in the cluster, and `kubectl drain` moves its pods elsewhere.",
			NAMESPACE(container), POD(container));
}
