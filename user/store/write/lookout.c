#include "store/write/lookout.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "store/header.h"

/* The formats are SQLite's: see its "Database File Format" and the comments of its wal.c. */
#define INDEX_SIZE_MIN 32768
#define CHECKPOINT_LOCK_BYTE 121
#define WAL_HEADER_SIZE 32
#define WAL_SALTS_OFFSET 16
#define TABLE_LEAF 0x0d
#define LEAF_HEADER_SIZE 8
#define PAGE_SIZE_MAX 65536
#define VARINT_MORE 0x80

/* The start of the -shm file, in this machine's byte order. */
struct index {
	uint32_t version, unused, changes;
	uint8_t is_made, checksum_order;
	uint16_t page_size;
	uint32_t frames, pages, frame_checksum[2], salts[2], checksum[2];
	char second_copy[48];
	uint32_t copied_frames, read_marks[5];
	char locks[8];
	uint32_t attempted_frames;
};

static off_t page_size_of(const struct index *index)
{
	return index->page_size == 1 ? PAGE_SIZE_MAX : index->page_size;
}

/* The two copies differ while SQLite is changing them. */
static bool read_index(const struct loan *loan, struct index *index)
{
	return pread(loan->fds[PART_SHM], index, sizeof(*index), 0) == sizeof(*index) &&
	       index->is_made && !memcmp(index, index->second_copy, sizeof(index->second_copy));
}

static struct lookout_progress progress_of(const struct index *index)
{
	return (struct lookout_progress){
		{index->salts[0], index->salts[1]}, index->copied_frames, index->attempted_frames};
}

/* Whether no checkpoint has begun, run or failed since `index` was read. */
static bool is_still(const struct loan *loan, const struct index *index)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = CHECKPOINT_LOCK_BYTE, .l_len = 1};
	struct lookout_progress before = progress_of(index), after;
	struct index again;

	if (fcntl(loan->fds[PART_SHM], F_GETLK, &lock) || lock.l_type != F_UNLCK ||
	    !read_index(loan, &again))
		return false;
	after = progress_of(&again);
	return !memcmp(&before, &after, sizeof(after)) &&
	       after.copied_frames == after.attempted_frames;
}

/* Of the header and of one page's rows. Unused bytes are left out, since a purge zeroes them. */
static uint64_t fingerprint(int fd, off_t page_number, off_t page_size)
{
	unsigned char page[PAGE_SIZE_MAX];
	ssize_t length = pread(fd, page, HEADER_SIZE, 0);
	uint64_t hash = XXH64(page, length > 0 ? (size_t)length : 0, 0);

	length = page_size > PAGE_SIZE_MAX
			 ? 0
			 : pread(fd, page, (size_t)page_size, (page_number - 1) * page_size);
	if (length < LEAF_HEADER_SIZE || page[0] != TABLE_LEAF)
		return hash;

	ssize_t pointers_end = LEAF_HEADER_SIZE + 2 * (page[3] << 8 | page[4]);

	for (ssize_t i = LEAF_HEADER_SIZE; i < pointers_end && i + 1 < length; i += 2) {
		/* A short row is one byte of size, a rowid of one to nine bytes, and its values. */
		ssize_t start = page[i] << 8 | page[i + 1], last = start + 1;

		while (last < length && last < start + 9 && page[last] & VARINT_MORE)
			last++;
		if (last < length && page[start] < VARINT_MORE && last + page[start] < length)
			hash = XXH64(page + start, (size_t)(last + page[start] + 1 - start), hash);
	}
	return hash;
}

static bool is_untouched(const struct stat *before, const struct stat *now)
{
	return before->st_size == now->st_size &&
	       !memcmp(&before->st_ctim, &now->st_ctim, sizeof(now->st_ctim));
}

/* A checkpoint that has copied every frame leaves the file at the database's size. */
static bool has_wrong_size(const struct index *index, const struct stat *status)
{
	return index->pages && index->copied_frames == index->frames &&
	       status->st_size != index->pages * page_size_of(index);
}

/*
 * Takes the file as it is for the standard, unless no checkpoint can have made it so. With
 * `after_own_work`, a checkpoint since the last look was this connection's.
 */
static enum change look_at_contents(struct lookout *lookout, const struct loan *loan,
				    bool after_own_work)
{
	struct lookout now = *lookout;
	struct index index;

	if (!read_index(loan, &index) || fstat(loan->fds[PART_MAIN], &now.status))
		return CHANGE_NONE;
	now.progress = progress_of(&index);

	bool is_comparable = lookout->is_known &&
			     !memcmp(&lookout->progress, &now.progress, sizeof(now.progress));
	bool is_touched = !is_untouched(&lookout->status, &now.status);

	if (is_touched || !is_comparable)
		now.fingerprint =
			fingerprint(loan->fds[PART_MAIN], lookout->busy_page, page_size_of(&index));
	now.is_known = is_still(loan, &index);
	is_comparable &= now.is_known;
	if (is_touched && now.is_known && has_wrong_size(&index, &now.status))
		return CHANGE_OVERWRITTEN;
	if (is_comparable && (now.fingerprint != lookout->fingerprint ||
			      now.status.st_size != lookout->status.st_size))
		return CHANGE_OVERWRITTEN;
	if (!after_own_work)
		now.is_being_touched = is_touched;
	now.was_touched |= is_touched && (is_comparable || !after_own_work);
	*lookout = now;
	return CHANGE_NONE;
}

/* A WAL that was cut and then written to has its length again, but not its header. */
static bool is_wal_cut(const struct loan *loan)
{
	struct index index, again;
	struct stat status;
	uint32_t salts[2] = {0};

	if (!read_index(loan, &index) || !index.frames || fstat(loan->fds[PART_WAL], &status))
		return false;
	if (status.st_size >= WAL_HEADER_SIZE + index.frames * (HEADER_OF_FRAME_SIZE +
								page_size_of(&index)) &&
	    pread(loan->fds[PART_WAL], salts, sizeof(salts), WAL_SALTS_OFFSET) > 0 &&
	    !memcmp(salts, index.salts, sizeof(salts)))
		return false;
	/* SQLite changes the index first when it starts the WAL over. */
	return read_index(loan, &again) &&
	       !memcmp(&index, &again, offsetof(struct index, second_copy));
}

static enum change look_at_file(struct lookout *lookout, const struct loan *loan)
{
	enum header_kind kind = header_read(loan->fds[PART_MAIN]).kind;

	if (kind == HEADER_EMPTY)
		return CHANGE_EMPTIED;
	if (kind == HEADER_DAMAGED || kind == HEADER_UNKNOWN)
		return CHANGE_DAMAGED;
	return look_at_contents(lookout, loan, false)
		       ?: is_wal_cut(loan) ? CHANGE_WAL_CUT
					   : CHANGE_NONE;
}

enum change lookout_look(struct lookout *lookout, const struct loan *loan)
{
	unsigned left = loan->keeper ? keeper_look(loan->keeper) : 0;
	struct stat status;

	if (fstat(loan->fds[PART_MAIN], &status))
		return CHANGE_NONE;
	if (!status.st_nlink)
		return CHANGE_DELETED;

	enum change change = look_at_file(lookout, loan);

	if (change)
		return change;
	if (loan->had_bus_error ||
	    (!fstat(loan->fds[PART_SHM], &status) && status.st_size < INDEX_SIZE_MIN))
		return CHANGE_SHM_CUT;
	if (left & 1 << PART_MAIN)
		return CHANGE_MOVED;
	if (left & 1 << PART_WAL)
		return CHANGE_WAL_GONE;
	return left & 1 << PART_SHM ? CHANGE_SHM_GONE : CHANGE_NONE;
}

void lookout_note(struct lookout *lookout, const struct loan *loan)
{
	look_at_contents(lookout, loan, true);
}

void lookout_note_allocation(struct lookout *lookout, const struct loan *loan)
{
	bool was_touched = lookout->was_touched;

	lookout_note(lookout, loan);
	lookout->was_touched = was_touched;
}

bool lookout_take_touch(struct lookout *lookout)
{
	if (!lookout->was_touched || lookout->is_being_touched)
		return false;
	lookout->was_touched = false;
	return true;
}
