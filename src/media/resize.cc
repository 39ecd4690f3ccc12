#include "media/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <optional>
#include <span>
#include <utility>

namespace sedum {
namespace {

double filter_radius(ResizeFilter filter) {
  return filter == ResizeFilter::kBilinear ? 1 : filter == ResizeFilter::kBicubic ? 2 : 3;
}

double filter_weight(ResizeFilter filter, double offset) {
  const double x = std::abs(offset);
  if (x >= filter_radius(filter)) return 0;
  if (filter == ResizeFilter::kBilinear) return 1 - x;
  if (filter == ResizeFilter::kBicubic) {
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
  }
  const auto sinc = [](double turns) {
    const double angle = turns * std::numbers::pi;
    return angle == 0 ? 1 : std::sin(angle) / angle;
  };
  return sinc(x) * sinc(x / 3);
}

}  // namespace

// These have linkage because Resizer::Passes holds them.
namespace resizing {

// Both passes mix lines of this many pixels that lie side by side in memory, which is the loop that
// the compiler vectorises. The pass along rows first transposes a band of rows to make them so.
constexpr std::size_t kLinePixels = 32;
constexpr std::size_t kLineBytes = kLinePixels * Rgb::kChannels;

// One axis of the resizing, in the order in which the source is stored.
struct ResizeAxis {
  std::size_t first;  // The region's first index in the source.
  std::size_t from;   // Its length.
  std::size_t to;     // The result's length.
  bool is_reversed;   // Against the upright picture.

  // The most source pixels that contribute to one output pixel.
  std::size_t most_taps(ResizeFilter filter) const {
    const double spread = std::max(static_cast<double>(from) / static_cast<double>(to), 1.0);
    return std::min(from, static_cast<std::size_t>(2 * filter_radius(filter) * spread) + 2);
  }
};

struct ResizeAxes {
  ResizeAxis along;    // Within a stored row.
  ResizeAxis between;  // From one stored row to the next.
};

static ResizeAxes axes_of(const Resizer::Job& job) {
  ResizeAxes axes{{job.region.left, job.region.size.width, job.size.width, false},
                  {job.region.top, job.region.size.height, job.size.height, false}};
  if (job.source.is_transposed()) std::swap(axes.along, axes.between);
  const auto reverse = [](ResizeAxis& axis, std::size_t length) {
    axis.first = length - axis.first - axis.from;
    axis.is_reversed = true;
  };
  const int exif = job.source.orientation;
  if (exif == 2 || exif == 3 || exif == 7 || exif == 8) reverse(axes.along, job.source.size.width);
  if (exif == 3 || exif == 4 || exif == 6 || exif == 7)
    reverse(axes.between, job.source.size.height);
  return axes;
}

// Lines that start `stride` apart. Line n is at n modulo `count`.
struct LineRing {
  const std::uint8_t* first;
  std::size_t stride;
  std::size_t count;
};

// The fixed-point filter taps for each output position along one axis.
class AxisFilter {
 public:
  static std::size_t bytes_for(const ResizeAxis& axis, ResizeFilter filter) {
    constexpr std::size_t kTapBytes = sizeof(double) + sizeof(std::int16_t);
    return axis.to * (sizeof(Window) + axis.most_taps(filter) * kTapBytes);
  }

  AxisFilter(const ResizeAxis& axis, ResizeFilter filter) {
    const std::size_t from = axis.from;
    const std::size_t to = axis.to;
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double spread = std::max(scale, 1.0);
    const double reach = filter_radius(filter) * spread;

    std::vector<double> exact;
    exact.reserve(to * axis.most_taps(filter));
    windows_.reserve(to);
    for (std::size_t place = 0; place < to; ++place) {
      const double centre = scale * (place + 0.5);
      const auto first = static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0));
      const auto end = std::min(static_cast<std::size_t>(std::floor(centre + reach + 0.5)), from);
      windows_.push_back({first, exact.size(), end - first});
      double sum = 0;
      for (std::size_t source = first; source < end; ++source) {
        sum += exact.emplace_back(filter_weight(filter, (source - centre + 0.5) * (1 / spread)));
      }
      for (double& weight : std::span(exact).last(end - first)) weight /= sum;
    }

    constexpr int kMostBits = 22;  // Leaves room in a sum for a byte, a sign and overshoot.
    const double largest = std::ranges::max(exact);
    while (bits_ < kMostBits && std::lround(std::ldexp(largest, bits_ + 1)) <= INT16_MAX) ++bits_;
    weights_.reserve(exact.size());
    for (const double weight : exact) weights_.push_back(std::lround(std::ldexp(weight, bits_)));
    if (axis.is_reversed) mirror(from);
  }

  // One past the last source position that output `place` reads.
  std::size_t end_of(std::size_t place) const {
    return windows_[place].first_source + windows_[place].size;
  }

  // Mixes `size` bytes of each line, at most kLineBytes.
  void mix(std::size_t place, const LineRing& lines, std::size_t size, std::uint8_t* out) const {
    const Window& window = windows_[place];
    const int bits = bits_;
    std::array<std::int32_t, kLineBytes> sums;
    sums.fill(1 << (bits - 1));
    std::size_t index = window.first_source % lines.count;
    for (std::size_t tap = 0; tap < window.size; ++tap) {
      const std::uint8_t* line = lines.first + index * lines.stride;
      if (++index == lines.count) index = 0;
      const std::int16_t weight = weights_[window.first_weight + tap];
      for (std::size_t i = 0; i < size; ++i) sums[i] += weight * std::int16_t{line[i]};
    }
    for (std::size_t i = 0; i < size; ++i) {
      // It fits in 16 bits, where every processor has a vector minimum and maximum.
      const auto level = static_cast<std::int16_t>(sums[i] >> bits);
      out[i] = std::min<std::int16_t>(std::max<std::int16_t>(level, 0), 255);
    }
  }

 private:
  struct Window {
    std::size_t first_source;
    std::size_t first_weight;
    std::size_t size;
  };

  // The weights are those of the upright picture, since rounding makes them slightly asymmetric.
  void mirror(std::size_t from) {
    std::ranges::reverse(windows_);
    for (Window& window : windows_) {
      window.first_source = from - window.first_source - window.size;
      std::ranges::reverse(std::span(weights_).subspan(window.first_weight, window.size));
    }
  }

  std::vector<Window> windows_;
  std::vector<std::int16_t> weights_;
  int bits_ = 0;  // After the binary point.
};

struct PixelRows {
  const std::uint8_t* first;
  std::size_t stride;
  ImageSize size;
};

static void transpose_pixels(const PixelRows& rows, std::uint8_t* out, std::size_t out_stride) {
  const auto [first, stride, size] = rows;
  for (std::size_t y = 0; y < size.height; ++y) {
    for (std::size_t x = 0; x < size.width; ++x) {
      std::memcpy(out + x * out_stride + y * Rgb::kChannels,
                  first + y * stride + x * Rgb::kChannels, Rgb::kChannels);
    }
  }
}

// Changes the length of rows, a band of them at a time.
class PassAlongRows {
 public:
  static std::size_t bytes_for(const ResizeAxis& axis, ResizeFilter filter) {
    return AxisFilter::bytes_for(axis, filter) + (2 * axis.from + axis.to) * kLineBytes;
  }

  PassAlongRows(const ResizeAxis& axis, ResizeFilter filter, std::size_t rows, RowSink next)
      : filter_(axis, filter),
        axis_(axis),
        rows_left_(rows),
        next_(std::move(next)),
        band_(axis.from * kLineBytes),
        columns_(axis.from * kLineBytes),
        mixed_band_(axis.to * kLineBytes) {}

  void push(const std::uint8_t* row) {
    const std::size_t stride = axis_.from * Rgb::kChannels;
    std::memcpy(&band_[band_rows_++ * stride], row, stride);
    if (--rows_left_ > 0 && band_rows_ < kLinePixels) return;

    // In squares, which stay in the nearest cache.
    for (std::size_t left = 0; left < axis_.from; left += kLinePixels) {
      const ImageSize square{std::min(kLinePixels, axis_.from - left), band_rows_};
      transpose_pixels({&band_[left * Rgb::kChannels], stride, square},
                       &columns_[left * kLineBytes], kLineBytes);
    }
    const std::size_t mixed_stride = axis_.to * Rgb::kChannels;
    std::array<std::uint8_t, kLineBytes> mixed{};
    for (std::size_t x = 0; x < axis_.to; ++x) {
      filter_.mix(x, {columns_.data(), kLineBytes, axis_.from}, kLineBytes, mixed.data());
      transpose_pixels({mixed.data(), kLineBytes, {band_rows_, 1}},
                       &mixed_band_[x * Rgb::kChannels], mixed_stride);
    }
    for (std::size_t y = 0; y < band_rows_; ++y) next_(&mixed_band_[y * mixed_stride]);
    band_rows_ = 0;
  }

 private:
  AxisFilter filter_;
  ResizeAxis axis_;
  std::size_t rows_left_;
  RowSink next_;
  std::vector<std::uint8_t> band_;
  std::vector<std::uint8_t> columns_;
  std::vector<std::uint8_t> mixed_band_;
  std::size_t band_rows_ = 0;
};

// Changes the number of rows. A ring keeps only the source rows that the next output row needs.
class PassBetweenRows {
 public:
  static std::size_t bytes_for(const ResizeAxis& axis, ResizeFilter filter, std::size_t width) {
    return AxisFilter::bytes_for(axis, filter) +
           (axis.most_taps(filter) + 1) * width * Rgb::kChannels;
  }

  PassBetweenRows(const ResizeAxis& axis, ResizeFilter filter, std::size_t width, RowSink next)
      : filter_(axis, filter),
        rows_(axis.to),
        ring_rows_(axis.most_taps(filter)),
        next_(std::move(next)),
        mixed_(width * Rgb::kChannels),
        ring_(ring_rows_ * mixed_.size()) {}

  void push(const std::uint8_t* row) {
    const std::size_t stride = mixed_.size();
    std::memcpy(&ring_[taken_++ % ring_rows_ * stride], row, stride);
    for (; given_ < rows_ && filter_.end_of(given_) <= taken_; ++given_) {
      for (std::size_t done = 0; done < stride; done += kLineBytes) {
        filter_.mix(given_, {&ring_[done], stride, ring_rows_}, std::min(kLineBytes, stride - done),
                    &mixed_[done]);
      }
      next_(mixed_.data());
    }
  }

 private:
  AxisFilter filter_;
  std::size_t rows_;
  std::size_t ring_rows_;
  RowSink next_;
  std::vector<std::uint8_t> mixed_;
  std::vector<std::uint8_t> ring_;
  std::size_t taken_ = 0;
  std::size_t given_ = 0;
};

}  // namespace resizing

using resizing::PassAlongRows;
using resizing::PassBetweenRows;
using resizing::ResizeAxes;
using resizing::ResizeAxis;

// The upright picture's width always changes first, since bytes are rounded between the passes.
// In a transposed source, that is the pass between rows. A side that keeps its length has no pass.
class Resizer::Passes {
 public:
  explicit Passes(const Job& job)
      : axes_(resizing::axes_of(job)),
        is_transposed_(job.source.is_transposed()),
        result_{job.size, std::vector<std::uint8_t>(job.size.pixels() * Rgb::kChannels)},
        first_([this](const std::uint8_t* row) { place(row); }) {
    if (is_transposed_) {
      prepend_pass_along(job.filter, axes_.between.to);
      prepend_pass_between(job.filter, axes_.along.from);
    } else {
      prepend_pass_between(job.filter, axes_.along.to);
      prepend_pass_along(job.filter, axes_.between.from);
    }
  }
  Passes(const Passes&) = delete;
  Passes& operator=(const Passes&) = delete;

  void push(const std::uint8_t* row) {
    const std::size_t y = taken_++;
    if (y >= axes_.between.first && y < axes_.between.first + axes_.between.from)
      first_(row + axes_.along.first * Rgb::kChannels);
  }

  Rgb take_result() { return std::move(result_); }

 private:
  void prepend_pass_along(ResizeFilter filter, std::size_t rows) {
    if (axes_.along.from == axes_.along.to) return;
    PassAlongRows& pass = along_.emplace(axes_.along, filter, rows, std::move(first_));
    first_ = [&pass](const std::uint8_t* row) { pass.push(row); };
  }

  void prepend_pass_between(ResizeFilter filter, std::size_t width) {
    if (axes_.between.from == axes_.between.to) return;
    PassBetweenRows& pass = between_.emplace(axes_.between, filter, width, std::move(first_));
    first_ = [&pass](const std::uint8_t* row) { pass.push(row); };
  }

  // Writes a finished row where it belongs in the upright result.
  void place(const std::uint8_t* row) {
    const auto upright = [](const ResizeAxis& axis, std::size_t index) {
      return axis.is_reversed ? axis.to - 1 - index : index;
    };
    const ResizeAxis along = axes_.along;
    const std::size_t stride = result_.size.width * Rgb::kChannels;
    const std::size_t step = is_transposed_ ? stride : Rgb::kChannels;
    std::uint8_t* out =
        &result_
             .bytes[upright(axes_.between, placed_++) * (is_transposed_ ? Rgb::kChannels : stride)];
    if (!is_transposed_ && !along.is_reversed) {
      std::memcpy(out, row, stride);
      return;
    }
    for (std::size_t x = 0; x < along.to; ++x)
      std::memcpy(out + upright(along, x) * step, row + x * Rgb::kChannels, Rgb::kChannels);
  }

  ResizeAxes axes_;
  bool is_transposed_;
  Rgb result_;
  RowSink first_;
  std::optional<PassAlongRows> along_;
  std::optional<PassBetweenRows> between_;
  std::size_t taken_ = 0;
  std::size_t placed_ = 0;
};

std::size_t Resizer::Job::scratch_bytes() const {
  const auto [along, between] = resizing::axes_of(*this);
  return PassAlongRows::bytes_for(along, filter) +
         PassBetweenRows::bytes_for(between, filter,
                                    source.is_transposed() ? along.from : along.to);
}

Resizer::Resizer(const Job& job) : passes_(std::make_unique<Passes>(job)) {}
Resizer::Resizer(Resizer&& other) noexcept = default;
Resizer::~Resizer() = default;

void Resizer::push(const std::uint8_t* row) { passes_->push(row); }

Rgb Resizer::finish() && { return std::exchange(passes_, nullptr)->take_result(); }

Rgb resize(const Rgb& image, const ImageRegion& region, ImageSize size, ResizeFilter filter) {
  Resizer resizer(
      {.source = {.size = image.size}, .region = region, .size = size, .filter = filter});
  for (std::size_t y = 0; y < image.size.height; ++y)
    resizer.push(&image.bytes[y * image.size.width * Rgb::kChannels]);
  return std::move(resizer).finish();
}

}  // namespace sedum
