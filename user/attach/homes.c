#include "attach/homes.h"

#include <bpf/bpf.h>

#include "base/array.h"

static void publish_address(const struct homes *homes, const struct in6_addr *address)
{
	uint32_t netns_inode = 0, count = 0;

	for (size_t i = 0; i < homes->count; i++) {
		if (addresses_include(&homes->list[i].addresses, address)) {
			netns_inode = homes->list[i].netns_inode;
			count++;
		}
	}
	if (count == 1)
		bpf_map_update_elem(homes->map_fd, address, &netns_inode, BPF_ANY);
	else
		bpf_map_delete_elem(homes->map_fd, address);
}

static void replace(const struct homes *homes, struct home *home, const struct addresses *addresses)
{
	struct addresses before = home->addresses;

	home->addresses = *addresses;
	for (size_t i = 0; i < before.count; i++)
		publish_address(homes, &before.list[i]);
	for (size_t i = 0; i < addresses->count; i++)
		publish_address(homes, &addresses->list[i]);
}

void homes_keep(struct homes *homes, uint32_t netns_inode, pid_t pid)
{
	struct home *home = NULL;
	struct addresses addresses;

	for (size_t i = 0; i < homes->count && !home; i++)
		if (homes->list[i].netns_inode == netns_inode)
			home = &homes->list[i];
	if (!home)
		home = ARRAY_PUSH(homes->list, homes->count);
	home->netns_inode = netns_inode;
	home->is_kept = true;
	if (!pid || home->is_fresh)
		return;
	home->is_fresh = true;
	addresses_read(pid, netns_inode, &addresses);
	replace(homes, home, &addresses);
}

void homes_publish(struct homes *homes)
{
	for (size_t i = homes->count; i-- > 0;) {
		struct home *home = &homes->list[i];

		if (home->is_kept) {
			home->is_kept = home->is_fresh = false;
			continue;
		}
		replace(homes, home, &(struct addresses){0});
		*home = homes->list[--homes->count];
	}
}
