#include "discover/addresses.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct ifaddrs *list_in(pid_t pid, uint32_t netns_inode)
{
	struct ifaddrs *list = NULL;
	struct stat file;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);

	int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int away = home < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);

	if (away >= 0 && !fstat(away, &file) && file.st_ino == netns_inode &&
	    !setns(away, CLONE_NEWNET)) {
		if (getifaddrs(&list))
			list = NULL;
		if (setns(home, CLONE_NEWNET))
			abort();
	}
	if (away >= 0)
		close(away);
	if (home >= 0)
		close(home);
	return list;
}

static bool find_address(const struct ifaddrs *interface, struct in6_addr *address)
{
	int family = interface->ifa_addr ? interface->ifa_addr->sa_family : AF_UNSPEC;

	*address = (struct in6_addr){.s6_addr32[2] = htonl(0xffff)};
	if (family == AF_INET)
		address->s6_addr32[3] =
			((struct sockaddr_in *)interface->ifa_addr)->sin_addr.s_addr;
	else if (family == AF_INET6)
		*address = ((struct sockaddr_in6 *)interface->ifa_addr)->sin6_addr;
	else
		return false;
	/* kube-proxy puts the addresses of services on an interface that is down. */
	return (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
	       !IN6_IS_ADDR_LINKLOCAL(address);
}

void addresses_read(pid_t pid, uint32_t netns_inode, struct addresses *addresses)
{
	struct ifaddrs *list = list_in(pid, netns_inode);
	struct in6_addr address;

	addresses->count = 0;
	for (struct ifaddrs *each = list; each && addresses->count < ADDRESSES_KEPT;
	     each = each->ifa_next)
		if (find_address(each, &address) && !addresses_include(addresses, &address))
			addresses->list[addresses->count++] = address;
	if (list)
		freeifaddrs(list);
}

bool addresses_include(const struct addresses *addresses, const struct in6_addr *address)
{
	for (size_t i = 0; i < addresses->count; i++)
		if (!memcmp(&addresses->list[i], address, sizeof(*address)))
			return true;
	return false;
}
