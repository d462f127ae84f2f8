/*
 * The soft limit on open files. The usual 1024 protects users of select(), so it stays until it is
 * in the way.
 */
#pragma once

/* Call it before any run begins. */
void hw_fd_limit_prepare(void);
/* Raises the limit if it is near. `newest_fd` was just opened, and tells how many are. */
void hw_fd_limit_make_room(int newest_fd, int sandboxes);
