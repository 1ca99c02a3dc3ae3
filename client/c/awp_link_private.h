/* What awp_link.c lends to the other kinds of link. It is not for programs. */
#ifndef AWP_LINK_PRIVATE_H
#define AWP_LINK_PRIVATE_H

#include "awp_link.h"

#ifdef __cplusplus
extern "C" {
#endif

bool awp_link_open(awp_link *link, const char *name, uint64_t kind, int64_t timeout_ns);
void awp_link_close(awp_link *link);
/* Sets link->why, and returns false. Error is an errno, or 0. */
bool awp_link_fail(awp_link *link, const char *problem, int error);
/* Returns NULL, with link->why set, unless the pool is still that object. */
void *awp_link_map_pool(awp_link *link, uint64_t inode, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
