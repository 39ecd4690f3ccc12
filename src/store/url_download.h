// Fetches one file from any web server, resuming any part of it that is on disk.
#pragma once

#include <string>

#include "base/progress.h"
#include "base/result.h"
#include "http/url.h"
#include "store/download.h"
#include "store/settings.h"

namespace sedum::store {

// Downloads into `folder`, and returns where the file is.
Result<std::string> download_url(const Settings& settings, const Url& url,
                                 const std::string& folder, const Progress& progress,
                                 const HeaderCheck& check);

}  // namespace sedum::store
