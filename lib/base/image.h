/* The kinds of image that models read. */
#pragma once

/*
 * Its media type, or NULL. By content: a model's API refuses a whole conversation over an image of
 * the wrong type.
 */
const char *hw_image_type(const char *base64);
