// The routes by which a client says whether an answer was right, and has the router refitted.
#pragma once

#include "server/resources.h"

namespace sedum::server {

Json report_answer(const Options& options, Json body);
Json refit_router(Resources& resources, Json body);

}  // namespace sedum::server
