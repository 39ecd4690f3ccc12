// HEIC and AVIF pictures, through the system's own decoder: ImageIO on Apple's devices,
// AImageDecoder on Android, and otherwise libheif. Each is loaded when it is first needed.
//
// Their codecs are video codecs, which would be several times the size of this library, and HEVC's
// patents are licensed with the device.
#pragma once

#include <cstdint>
#include <functional>

#include "base/bytes.h"
#include "base/result.h"

namespace sedum {

struct HeifHeader {
  std::size_t width;  // These two are of the rows that the decoder gives.
  std::size_t height;
  int orientation = 1;  // As in EXIF, if the decoder leaves any turning to its caller.
};

// They fail with kUnsupported if there is no decoder, and with kCorrupt and the decoder's own words
// if the file is damaged.
Result<HeifHeader> read_heif_header(Bytes file);
// Rows are 8-bit RGBA that is not premultiplied, the top one first.
Status decode_heif(Bytes file, const HeifHeader& header,
                   const std::function<void(const std::uint8_t* row)>& take_row);

}  // namespace sedum
