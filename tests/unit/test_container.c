/* A container's names, from its cgroup and its engine's files, and the patterns that select it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "container/container.h"
#include "container/engines.h"
#include "container/files.h"
#include "container/runtimes.h"
#include "record/container.h"

#define ID "cafe52439469e350c48c9ca7a7b6bedffec7760b2de2ac446823419800a1cd89"
#define OTHER "0ecbe4395b139c3a303ffa8c5d115e849f4ded0e38ec08ab5e5ad61bf4073839"
#define UID "f924c6cc-841d-41d6-9691-187d128fcd56"
#define UNIT_UID "f924c6cc_841d_41d6_9691_187d128fcd56"
#define DOCKER_FILE "/containers/" ID "/config.v2.json"
#define DOCKER "var/lib/docker" DOCKER_FILE
#define TASKS "containerd/io.containerd.runtime.v2.task"
#define STORAGE "containers/storage/overlay-containers/"
#define ROOTLESS "/user.slice/user-1000.slice/user@1000.service/user.slice/"
#define CRI_BUNDLE                                                                                 \
	"{'process':{'env':['A=b']},'annotations':{'io.kubernetes.cri.container-name':'app',"      \
	"'io.kubernetes.cri.sandbox-name':'pay-0','io.kubernetes.cri.sandbox-namespace':'shop'}}"
#define POD_LABELS                                                                                 \
	"'io.kubernetes.container.name':'app','io.kubernetes.pod.name':'pay-0',"                   \
	"'io.kubernetes.pod.namespace':'shop'"
#define PASSWD "root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh\n"

static char host[64];

static void test_cgroup_paths(void **state)
{
	static const struct {
		const char *path, *id, *pod_uid;
	} cases[] = {
		{"/docker/" ID, ID},
		{"/system.slice/docker-" ID ".scope", ID},
		{"/system.slice/docker-" ID ".scope/system.slice/nginx.service", ID},
		{"/../docker-" ID ".scope", ID},
		{"/../" ID, ID},
		{"/ecs/5c7c6a3e0f0b4d7e9d1f2a3b4c5d6e7f/" ID, ID},
		{"/machine.slice/libpod-" ID ".scope/container", ID},
		{"/libpod_parent/" OTHER "/libpod-" ID, ID},
		{"/system.slice/pay.service/libpod-payload-" ID, ID},
		{"/kubepods/burstable/pod" UID "/" ID, ID, UID},
		{"/kubepods/pod" UID "/crio-" ID, ID, UID},
		{"/../../kubepods-pod" UNIT_UID ".slice/crio-" ID ".scope/container", ID, UID},
		{"/system.slice/containerd.service/kubepods-burstable-pod" UNIT_UID
		 ".slice:cri-containerd:" ID,
		 ID, UID},
		{"/docker/" OTHER "/kubelet.slice/kubelet-kubepods-besteffort-pod" UNIT_UID
		 ".slice/cri-containerd-" ID ".scope",
		 ID, UID},
		{"/kubepods/pod" UID "/" OTHER "/docker/" ID, ID},
		{"/system.slice/runc-web1.scope", "web1"},
		{"/lxc.payload.shop/system.slice/nginx.service", "shop"},
		{"/lxc/104/ns/init.scope", "104"},
		{"/machine.slice/systemd-nspawn@shop.service/payload/init.scope", "shop"},
		{"/machine.slice/machine-my\\x2dshop.scope/payload", "my-shop"},
		{"/"},
		{""},
		{"/system.slice/nginx.service"},
		{"/system.slice/docker.service"},
		{"/system.slice/" ID ".service"},
		{"/machine.slice/libpod-conmon-" ID ".scope"},
		{"/kubepods/pod" UID "/crio-conmon-" ID},
		{"/libpod_parent/" ID "/conmon"},
		{"/machine.slice/machine-libpod_pod_" ID ".slice"},
		{"/machine.slice/machine-qemu\\x2d1\\x2dvm.scope/libvirt/emulator"},
		{"/machine.slice/systemd-nspawn@shop.service/supervisor"},
		{"/lxc.monitor.shop"},
		{"/lxc.payload.\x1b[2J"},
		{"/docker/0" ID},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct container_cgroup found = {0};

		container_cgroup_parse(cases[i].path, "/", &found);
		assert_string_equal(found.id, cases[i].id ?: "");
		assert_string_equal(found.pod_uid, cases[i].pod_uid ?: "");
	}
}

static struct container identify(struct container_clues clues, const char *own_cgroup)
{
	struct container_clues own = {.netns_inode = 1, .uts_inode = 2, .host_name = "node"};
	struct container container;

	snprintf(own.cgroups[0], sizeof(own.cgroups[0]), "%s", own_cgroup);
	container_identify(&clues, &own, &container);
	return container;
}

static void test_the_container_that_hooklag_is_in_is_the_host(void **state)
{
	struct container_clues beside = {.cgroups = {"/lxc.payload.vps/nginx.service"}};
	struct container_clues inside = {.cgroups = {"/lxc.payload.vps/docker/" ID}};

	(void)state;
	assert_string_equal(identify(beside, "/lxc.payload.vps/user.slice").name, "");
	assert_string_equal(identify(inside, "/lxc.payload.vps/user.slice").name, "cafe52439469");
	assert_string_equal(
		identify((struct container_clues){.cgroups = {"/", "/docker/" ID}}, "").id, ID);
}

static void test_only_all_three_namespaces_make_a_container(void **state)
{
	const struct container_clues whole = {.cgroups = {"/system.slice/pay.service"},
					      .netns_inode = 3,
					      .uts_inode = 4,
					      .host_name = "pay-a",
					      .init_pid = 77};
	struct container_clues others[] = {whole, whole, whole, whole}, hostile = whole;

	(void)state;
	assert_string_equal(identify(whole, "").name, "pay-a");
	assert_string_equal(identify(whole, "").id, "pid-77");
	others[0].netns_inode = 1;
	others[1].uts_inode = 2;
	others[2].init_pid = 0;
	memcpy(others[3].supervisor_name, "systemd", sizeof("systemd"));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_string_equal(identify(others[i], "").name, "");
	hostile.host_name[3] = '\x1b';
	assert_string_equal(identify(hostile, "").name, "pid-77");
}

static int make_host(void **state)
{
	(void)state;
	snprintf(host, sizeof(host), "/tmp/hooklag-test-host-XXXXXX");
	return !mkdtemp(host);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static int remove_host(void **state)
{
	(void)state;
	return nftw(host, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

/* Makes the folders that lead to it. */
static const char *place(const char *path)
{
	static char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s/%s", host, path);
	for (char *slash = whole; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(whole, 0700);
	}
	return whole;
}

/* In the text, ' stands for " and | for a NUL. Text that starts with "->" makes a link. */
static void put(const char *path, const char *text)
{
	if (!strncmp(text, "->", 2)) {
		assert_int_equal(symlink(text + 2, place(path)), 0);
		return;
	}

	FILE *file = fopen(place(path), "we");

	for (; *text; text++)
		fputc(*text == '\'' ? '"' : *text == '|' ? '\0' : *text, file);
	assert_int_equal(fclose(file), 0);
}

/* "NAMESPACE/POD/NAME/SERVICE". The folder "supervisor" stands for that process's in /proc. */
static const char *names(const char *cgroup)
{
	static char text[512];
	struct container container = {.id = ID};
	struct container_query query = {.root = open(host, O_PATH)};

	query.supervisor = openat(query.root, "supervisor", O_PATH);
	container_cgroup_parse(cgroup ?: "", "", &query.cgroup);

	bool is_named = container_engines_name(&query, &container);

	assert_int_equal(is_named, *container.name != '\0');
	close(query.root);
	close(query.supervisor);
	snprintf(text, sizeof(text), "%s/%s/%s/%s", container.pod_namespace, container.pod,
		 container.name, container.service);
	return text;
}

static const struct layout {
	const char *expected, *files[3][2], *cgroup;
} layouts[] = {
	{"//web/", {{DOCKER, "{'Name':'/web','Config':{'Name':'/no','Labels':null}}"}}},
	{"//shop-app-1/app",
	 {{DOCKER, "{'Config':{'Labels':{'com.docker.compose.config-hash':'1',"
		   "'com.docker.compose.service':'app'}},'Name':'/shop-app-1'}"}}},
	/* These labels came with the image. */
	{"//web/",
	 {{DOCKER, "{'Config':{'Labels':{'com.docker.compose.service':'app'," POD_LABELS
		   "}},'Name':'/web'}"}}},
	{"//shop_app.1.x2k/shop_app",
	 {{DOCKER, "{'Config':{'Labels':{'com.docker.swarm.service.name':'shop_app'}},"
		   "'Name':'/shop_app.1.x2k'}"}}},
	{"shop/pay-0/app/",
	 {{DOCKER, "{'Config':{'Labels':{" POD_LABELS "}},'Name':'/k8s_app_pay-0_shop_1_0'}"}}},
	{"//web/",
	 {{"etc/docker/daemon.json", "{\r\n  'data-root': '/data/docker/'\r\n}\r\n"},
	  {"data/docker" DOCKER_FILE, "{'Name':'/web'}"}}},
	{"//web/",
	 {{"var/lib/docker", "->/data/docker"}, {"data/docker" DOCKER_FILE, "{'Name':'/web'}"}}},
	{"//web/",
	 {{"run/" TASKS "/moby/" ID "/config.json",
	   "{'mounts':[{'source':'proc'},{'source':'/by/flag/containers/" ID "/hostname'}]}"},
	  {"by/flag" DOCKER_FILE, "{'Name':'/web'}"}}},
	{"//web/",
	 {{"etc/passwd", PASSWD}, {"home/ann/.local/share/docker" DOCKER_FILE, "{'Name':'/web'}"}},
	 ROOTLESS "docker-" ID ".scope"},
	{"shop/pay-0/app/", {{"run/" TASKS "/k8s.io/" ID "/config.json", CRI_BUNDLE}}},
	{"shop/pay-0/app/", {{"run/k3s/" TASKS "/k8s.io/" ID "/config.json", CRI_BUNDLE}}},
	{"shop/pay-0/app/",
	 {{"anywhere/" ID "/config.json", CRI_BUNDLE},
	  {"anywhere/" OTHER "/config.json", "{}"},
	  {"supervisor/cwd", "->../anywhere/" OTHER}}},
	{"//web/",
	 {{"run/" TASKS "/default/" ID "/config.json", "{'annotations':{'nerdctl/name':'web'}}"}}},
	{"shop/pay-0/app/",
	 {{"run/" STORAGE ID "/userdata/config.json", "{'annotations':{" POD_LABELS "}}"},
	  {"var/lib/" STORAGE "containers.json", "[{'id':'" ID "','names':['k8s_app_pay-0']}]"}}},
	{"//web/",
	 {{"var/lib/" STORAGE "containers.json",
	   "[{'id':'" OTHER "','names':['db']},{'id':'" ID "','names':['web','alias']}]"}}},
	{"//web/",
	 {{"etc/passwd", PASSWD},
	  {"home/ann/.local/share/" STORAGE "volatile-containers.json",
	   "[{'id':'" ID "','names':['web']}]"}},
	 ROOTLESS "libpod-" ID ".scope"},
	{"//web/", {{"supervisor/cmdline", "conmon|-c|" ID "|-b|/gone|-n|web|"}}},
	{"///", {{"supervisor/cmdline", "conmon|-c|" OTHER "|-n|infra|"}}},
	{"shop/pay-0/my-app/",
	 {{"var/log/containers/pay-0_shop_db-" OTHER ".log", ""},
	  {"var/log/containers/pay-0_shop_my-app-" ID ".log", "->/var/log/pods/gone"}}},
	{"shop/pay-0/app/",
	 {{"var/log/pods/shop_pay-0_" UID "/app/0.log", ""}},
	 "/kubepods/pod" UID "/" ID},
	{"shop/pay-0//",
	 {{"var/log/pods/shop_pay-0_" UID "/app/0.log", ""},
	  {"var/log/pods/shop_pay-0_" UID "/sidecar/0.log", ""}},
	 "/kubepods/pod" UID "/" ID},
	{"///", {{DOCKER, "{'Name':'/web'"}}},
	{"///", {{DOCKER, "{'Name':'/web\\u001b[2J'}"}}},
	{"///", {{DOCKER, "{'Name':'/=cmd'}"}}},
	{"///", {{"var/lib/docker", "->docker"}}},
};

static void test_each_engines_files(void **state)
{
	for (const struct layout *layout = layouts; layout < layouts + ARRAY_SIZE(layouts);
	     layout++) {
		assert_int_equal(remove_host(state) || make_host(state), 0);
		for (size_t i = 0; i < ARRAY_SIZE(layout->files) && layout->files[i][0]; i++)
			put(layout->files[i][0], layout->files[i][1]);
		assert_string_equal(names(layout->cgroup), layout->expected);
	}
}

static void test_no_link_leads_out_of_the_root(void **state)
{
	char absolute[128];

	(void)state;
	put("outside", "");
	snprintf(absolute, sizeof(absolute), "->%s/outside", host);
	put("root/absolute", absolute);
	put("root/a/relative", "->../../outside");

	int root = open(place("root"), O_PATH);

	assert_true(container_open(root, "absolute") < 0);
	assert_true(container_open(root, "a/relative") < 0);
	put("root/outside", "");
	assert_int_equal(close(container_open(root, "a/relative")), 0);
	close(root);
}

static void test_a_fifo_or_an_endless_file_gives_no_name(void **state)
{
	(void)state;
	assert_int_equal(mkfifo(place(DOCKER), 0600), 0);
	assert_string_equal(names(NULL), "///");
	assert_int_equal(unlink(place(DOCKER)), 0);
	for (int excess = 0; excess < 2; excess++) {
		FILE *file = fopen(place(DOCKER), "we");

		fprintf(file, "%*s", CONTAINER_FILE_BYTES_MAX + excess, "{\"Name\":\"/web\"}");
		fclose(file);
		assert_string_equal(names(NULL), excess ? "///" : "//web/");
	}
}

static void test_a_runtimes_state_is_matched_by_pid_and_start(void **state)
{
	static const struct {
		pid_t pid;
		uint64_t start;
		const char *id;
	} cases[] = {
		{7, 100, "web1"}, {7, 200, "web2"}, {8, 100, "web3"}, {9, 1, "web4"}, {7, 300, ""}};
	int root = open(host, O_PATH);

	(void)state;
	put("run/runc/web1/state.json", "{'init_process_pid':7,'init_process_start':100}");
	put("run/crun/web2/status", "{'pid':7,'process-start-time':200}");
	put("run/user/1000/crun/web3/status", "{'pid':8,'process-start-time':100}");
	put("run/containerd/runc/default/web4/state.json",
	    "{'init_process_pid':9,'init_process_start':1}");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct container_clues clues = {.init_pid = cases[i].pid,
						.init_boot_ticks = cases[i].start};
		struct container container = {0};

		assert_true(container_runtimes_find(root, 1000, &clues, &container));
		assert_string_equal(container.id, cases[i].id);
	}
	put("run/crun/starting/config.json", "{}");
	assert_false(container_runtimes_find(root, 0, &(struct container_clues){.init_pid = 5},
					     &(struct container){0}));
	close(root);
}

static void assert_selected(const struct container *container, const char *patterns, bool expected)
{
	char copy[512], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", patterns);
	for (const char *pattern; (pattern = strsep(&rest, " "));)
		if (container_matches(container, pattern) != expected)
			fail_msg("'%s' should%s select %s", pattern, expected ? "" : " not",
				 container->name);
}

static void test_patterns(void **state)
{
	const struct container composed = {.name = "shop-app-1", .id = ID, .service = "app"};
	const struct container pod = {
		.name = "web", .id = ID, .pod = "pay-api-7d9f8b6c5-x2k4q", .pod_namespace = "shop"};

	(void)state;
	assert_selected(&composed, "shop-app-1 /shop-app-1 shop-app app shop-* * cafe52 " ID, true);
	assert_selected(&composed, "shop shop-app-10 ap cafe c afe524 cafe53 */* shop/app / ",
			false);
	assert_selected(&pod,
			"web pay-api pay-api-7d9f8b6c5 pay-* shop/pay-api shop/* shop/ */pay-api "
			"shop/pay-api/web shop/*/web shop/pay-api-7d9f8b6c5-x2k4q containerd://" ID,
			true);
	assert_selected(&pod, "pay api shop other/pay-api shop/pay shop/web shop/pay-api/db",
			false);
	assert_selected(&(struct container){.name = "a", .pod = "pay-12"}, "pay pay-12", true);
	assert_selected(&(struct container){.name = "a", .pod = "pay-x2k4q"}, "pay", true);
	assert_selected(&(struct container){.name = "a", .pod = "pay-admin"}, "pay", false);
	assert_selected(&(struct container){.name = "pay-2"}, "pay", false);
	assert_selected(&(struct container){.name = "a", .id = "pid-771"}, "pid-77", false);
	assert_selected(&(struct container){0}, "* */* / :// ", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cgroup_paths),
		cmocka_unit_test(test_the_container_that_hooklag_is_in_is_the_host),
		cmocka_unit_test(test_only_all_three_namespaces_make_a_container),
		cmocka_unit_test_setup_teardown(test_each_engines_files, make_host, remove_host),
		cmocka_unit_test_setup_teardown(test_no_link_leads_out_of_the_root, make_host,
						remove_host),
		cmocka_unit_test_setup_teardown(test_a_fifo_or_an_endless_file_gives_no_name,
						make_host, remove_host),
		cmocka_unit_test_setup_teardown(test_a_runtimes_state_is_matched_by_pid_and_start,
						make_host, remove_host),
		cmocka_unit_test(test_patterns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
