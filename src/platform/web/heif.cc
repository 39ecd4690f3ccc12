// A browser decodes pictures only asynchronously, so that is left to the page.
#include "platform/heif.h"

namespace sedum {

Result<HeifHeader> read_heif_header(Bytes /*file*/) {
  return fail(ErrorKind::kUnsupported, "in a browser, draw it on a canvas and give its pixels");
}

Status decode_heif(Bytes file, const HeifHeader& /*header*/,
                   const std::function<void(const std::uint8_t* row)>& /*take_row*/) {
  return read_heif_header(file).error();
}

}  // namespace sedum
