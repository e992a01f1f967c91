/* The first page of `top`. It shares the rows between the title and the key line among its parts.
 */
#pragma once

#include "view/screen/pages.h"

void overview_draw(const struct canvas *canvas, struct flow_area area,
		   const struct page_source *source, struct lists *lists);
