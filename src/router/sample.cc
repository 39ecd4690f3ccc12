#include "router/sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/checksum.h"
#include "platform/folder.h"
#include "platform/path.h"
#include "quant/half.h"

namespace sedum::router {
namespace {

constexpr std::string_view kSamplesMagic = "\x89SEDSM1\n";
constexpr std::uint64_t kMaxSamplesBytes = 256 << 20;

struct SampleHeader {
  std::array<std::uint32_t, kStages> sizes;  // In values.
  std::array<Features, kStages> features;
  std::uint32_t kind;
  std::uint32_t is_short;
  std::uint32_t is_wrong;
};

Features features_of(std::span<const Uncertainty> uncertainties, float denial = 0) {
  // With nothing to choose, there was no uncertainty.
  if (uncertainties.empty()) return {0, 0, 0, 0, 1, 1, 0, 0, denial};

  std::vector<float> surprises;
  Uncertainty sum{};
  float least_margin = 1;
  for (const Uncertainty& token : uncertainties) {
    surprises.push_back(token.surprise);
    sum = {sum.surprise + token.surprise, sum.margin + token.margin, sum.entropy + token.entropy};
    least_margin = std::min(least_margin, token.margin);
  }
  std::ranges::sort(surprises);
  const auto count = static_cast<float>(uncertainties.size());
  return {sum.surprise / count, uncertainties[0].surprise, surprises[surprises.size() * 3 / 4],
          surprises.back(),     sum.margin / count,        least_margin,
          sum.entropy / count,  std::log(count),           denial};
}

std::vector<std::uint16_t> mean_as_f16(std::span<const float> sums, std::size_t count) {
  std::vector<std::uint16_t> values;
  values.reserve(sums.size());
  for (const float sum : sums) values.push_back(to_f16(sum / static_cast<float>(count)));
  return values;
}

// The last token's, but in place of its first layer the mean of the second over all the tokens.
std::vector<std::uint16_t> whole_states(const Evidence& evidence) {
  std::vector<std::uint16_t> states = mean_as_f16(evidence.last, 1);
  const std::size_t width = states.size() / kProbedLayers;
  std::ranges::copy(
      mean_as_f16(std::span(evidence.answer).subspan(width, width), evidence.uncertainties.size()),
      states.begin());
  return states;
}

}  // namespace

Sample Sample::of(const Evidence& evidence) {
  const std::span all(evidence.uncertainties);
  const std::span first = all.first(std::min(all.size(), evidence.opening_tokens));
  return {.states = {mean_as_f16(evidence.prompt, 1), mean_as_f16(evidence.opening, first.size()),
                     whole_states(evidence), mean_as_f16(evidence.check, 1)},
          .features = {features_of({}), features_of(first), features_of(all),
                       features_of(all, evidence.denial)},
          .is_short = all.size() <= evidence.opening_tokens};
}

std::vector<float> Sample::states_at(Stage stage) const {
  std::vector<float> values(states[stage].size());
  std::ranges::transform(states[stage], values.begin(), from_f16);
  return values;
}

std::size_t sample_bytes(const ModelSpec& spec) {
  return sizeof(Sample) + kStages * kProbedLayers * spec.hidden_size() * sizeof(std::uint16_t);
}

Status save_samples(const std::string& path, std::span<const Sample> samples) {
  std::string bytes(kSamplesMagic);
  for (const Sample& sample : samples) {
    SampleHeader header{.features = sample.features,
                        .kind = sample.kind,
                        .is_short = sample.is_short,
                        .is_wrong = sample.is_wrong};
    for (std::size_t stage = 0; stage < kStages; ++stage)
      header.sizes[stage] = static_cast<std::uint32_t>(sample.states[stage].size());
    bytes += text_of(bytes_of(std::span(&header, 1)));
    for (const auto& states : sample.states) bytes += text_of(bytes_of(std::span(states)));
  }
  const std::uint64_t sum = checksum(bytes_of(bytes));
  bytes += text_of(bytes_of(std::span(&sum, 1)));
  SEDUM_TRY(make_folders(folder_of(path), FileAccess::kOwner));
  return replace_file(path, bytes_of(bytes), FileAccess::kOwner);
}

Result<std::vector<Sample>> load_samples(const std::string& path, const ModelSpec& spec) {
  SEDUM_ASSIGN(const std::string file, read_file(path, kMaxSamplesBytes));
  const Error damaged = fail(ErrorKind::kCorrupt, "{} is damaged; remove it", path);
  if (!file.starts_with(kSamplesMagic) ||
      file.size() < kSamplesMagic.size() + sizeof(std::uint64_t))
    return damaged;
  Bytes rest = bytes_of(file).first(file.size() - sizeof(std::uint64_t));
  if (checksum(rest) != read_unaligned<std::uint64_t>(rest.data() + rest.size())) return damaged;
  rest = rest.subspan(kSamplesMagic.size());

  const auto take = [&](std::span<std::byte> out) {
    if (out.size() > rest.size()) return false;
    std::ranges::copy(std::as_bytes(rest.first(out.size())), out.begin());
    rest = rest.subspan(out.size());
    return true;
  };
  std::vector<Sample> samples;
  while (!rest.empty()) {
    SampleHeader header{};
    if (!take(std::as_writable_bytes(std::span(&header, 1)))) return damaged;
    Sample& sample = samples.emplace_back(Sample{.features = header.features,
                                                 .kind = header.kind,
                                                 .is_short = header.is_short != 0,
                                                 .is_wrong = header.is_wrong != 0});
    for (std::size_t stage = 0; stage < kStages; ++stage) {
      if (header.sizes[stage] == 0) continue;
      if (header.sizes[stage] != kProbedLayers * spec.hidden_size()) return damaged;
      sample.states[stage].resize(header.sizes[stage]);
      if (!take(std::as_writable_bytes(std::span(sample.states[stage])))) return damaged;
    }
  }
  return samples;
}

}  // namespace sedum::router
