#include "speech/word_timer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "speech/alignment.h"

namespace sedum::speech {
namespace {

constexpr std::size_t kMostHeads = 24;
constexpr std::size_t kMedianTicks = 7;
constexpr std::size_t kPauseTicks = kTicksInSecond * 3 / 10;  // No word has one this long inside.

// A checkpoint that does not name its heads has them among the later half of its layers.
std::vector<std::pair<std::size_t, std::size_t>> alignment_heads(const Model& model,
                                                                 std::size_t in_layer) {
  const std::size_t layers = model.spec().layers;
  auto heads = model.settings().alignment_heads;
  std::erase_if(heads, [&](auto head) { return head.first >= layers || head.second >= in_layer; });
  heads.resize(std::min(heads.size(), kMostHeads));
  if (!heads.empty()) return heads;
  const std::size_t first = layers / 2 * in_layer;
  const std::size_t count = layers * in_layer - first;
  for (std::size_t head = 0; head < count; head += divide_up(count, kMostHeads))
    heads.emplace_back((first + head) / in_layer, (first + head) % in_layer);
  return heads;
}

// Each tick's weights get a mean of zero and a deviation of one.
void standardise_columns(std::vector<float>& matrix, std::size_t columns) {
  const auto rows = static_cast<float>(matrix.size()) / static_cast<float>(columns);
  std::vector<float> means(columns);
  std::vector<float> variances(columns, 1e-30F);
  const auto each_value = [&](const auto& body) {
    for (std::size_t start = 0; start < matrix.size(); start += columns) {
      for (std::size_t column = 0; column < columns; ++column) body(matrix[start + column], column);
    }
  };
  each_value([&](float value, std::size_t column) { means[column] += value / rows; });
  each_value([&](float& value, std::size_t column) {
    value -= means[column];
    variances[column] += value * value / rows;
  });
  for (float& variance : variances) variance = 1 / std::sqrt(variance);
  each_value([&](float& value, std::size_t column) { value *= variances[column]; });
}

// The windows of all the ticks are sorted side by side, which a compiler can vectorise.
void add_medians(std::span<const float> row, float* sums) {
  std::array<std::vector<float>, kMedianTicks> windows;
  for (std::size_t tap = 0; tap < kMedianTicks; ++tap) {
    windows[tap].resize(row.size());
    for (std::size_t tick = 0; tick < row.size(); ++tick) {
      windows[tap][tick] =
          row[std::min(std::max(tick + tap, kMedianTicks / 2) - kMedianTicks / 2, row.size() - 1)];
    }
  }
  for (std::size_t top = kMedianTicks - 1; top >= kMedianTicks / 2; --top) {
    for (std::size_t other = 0; other < top; ++other) {
      float* lesser = windows[other].data();
      float* greater = windows[top].data();
      for (std::size_t tick = 0; tick < row.size(); ++tick) {
        const float least = std::min(lesser[tick], greater[tick]);
        greater[tick] = std::max(lesser[tick], greater[tick]);
        lesser[tick] = least;
      }
    }
  }
  for (const float median : windows[kMedianTicks / 2]) *sums++ += median;
}

// Dynamic time warping. Gives the column at which the path with the greatest sum enters each row.
std::vector<std::size_t> warp(std::vector<float> sums, std::size_t columns) {
  const auto at = [&](std::size_t row, std::size_t column) {
    return row == SIZE_MAX || column == SIZE_MAX ? -INFINITY : sums[row * columns + column];
  };
  std::vector<std::size_t> starts(sums.size() / columns);
  for (std::size_t row = 0; row < starts.size(); ++row) {
    for (std::size_t column = row == 0 ? 1 : 0; column < columns; ++column) {
      sums[row * columns + column] +=
          std::max({at(row - 1, column - 1), at(row - 1, column), at(row, column - 1)});
    }
  }
  for (std::size_t row = starts.size() - 1, column = columns - 1; row > 0;) {
    starts[row] = column;
    const float diagonal = at(row - 1, column - 1);
    const float above = at(row - 1, column);
    const float before = at(row, column - 1);
    if (column == 0 || std::max(diagonal, above) > before) --row;
    if (column > 0 && std::max(diagonal, before) >= above) --column;
  }
  return starts;
}

// Of Thai, Lao, Burmese, Khmer, Chinese and Japanese, but not their punctuation.
bool starts_unspaced_word(std::string_view text) {
  const auto is_within = [&](std::string_view first, std::string_view end) {
    return text >= first && text < end;
  };
  return is_within("\u0E00", "\u0F00") || is_within("\u1000", "\u10A0") ||
         is_within("\u1780", "\u1800") || is_within("\u3040", "\uA000");
}

// Voice between phrases is transcribed again by itself, so no word here may claim it.
std::vector<bool> open_ticks(const Utterance& utterance, std::span<const Phrase> phrases,
                             std::size_t size) {
  std::vector<bool> is_open(size, true);
  for (std::size_t index = 0, first = 0; index <= phrases.size(); ++index) {
    const bool is_last = index == phrases.size();
    const std::size_t end =
        is_last ? size : std::min(saturated_size(phrases[index].start / kTickSamples), size);
    if (utterance.voiced({first, end}).count >= kLeastSkippedTicks) {
      for (std::size_t tick = first; tick < end; ++tick) is_open[tick] = false;
    }
    if (!is_last) first = divide_up(phrases[index].end, kTickSamples);
  }
  return is_open;
}

// The path gives every pause to some word. This is the word's longest stretch without one.
Ticks without_pauses(Ticks range, const Utterance& utterance, const std::vector<bool>& is_open) {
  Ticks longest{range.first, range.first};
  std::optional<Ticks> run;
  for (std::size_t tick = range.first; tick < range.end; ++tick) {
    if (!is_open[tick] || !utterance.ticks[tick].is_voiced) continue;
    run = {run && tick < run->end + kPauseTicks ? run->first : tick, tick + 1};
    if (run->end - run->first > longest.end - longest.first) longest = *run;
  }
  return run ? longest : Ticks{range.first, std::min(range.end, range.first + kPauseTicks)};
}

}  // namespace

WordTimer::WordTimer(SpeechSession& session) : session_(&session) {
  const KvCacheSpec& cache = session.model().spec().kv_caches[cache_of(0)];
  head_dim_ = cache.head_dim;
  for (const auto& [layer, index] : alignment_heads(session.model(), cache.heads)) {
    const std::size_t place = std::ranges::find(layers_, layer) - layers_.begin();
    if (place == layers_.size()) layers_.push_back(layer);
    heads_.push_back({place, index});
  }
}

std::size_t WordTimer::cache_of(std::size_t layer) const {
  const Graph& decoder = *session_->model().spec().decoder();
  const NodeId attention = decoder.nodes[decoder.hidden_states[layer]].readers[0];
  return decoder.nodes[attention].kv_cache_use()->cache;
}

Result<std::span<float>> WordTimer::feed(std::span<const Token> tokens, std::size_t rows) {
  const std::size_t width = session_->model().spec().hidden_size();
  std::vector<float> queries(layers_.size() * rows * width);
  SEDUM_ASSIGN(const std::span<float> logits,
               session_->feed(tokens, rows, {layers_, queries.data(), rows}));
  for (Head& head : heads_) {
    for (std::size_t row = 0; row < rows; ++row) {
      const float* own = &queries[(head.layer * rows + row) * width + head.index * head_dim_];
      head.queries.insert(head.queries.end(), own, own + head_dim_);
    }
  }
  rows_ += rows;
  return logits;
}

// [token][tick], for these ticks. The softmax is over the whole window.
std::vector<float> WordTimer::weights_of(const Head& head,
                                         std::span<const std::size_t> ticks) const {
  const Kernels& kernels = session_->executor().kernels();
  const std::size_t window = session_->audio().most_rows;
  const std::size_t columns = round_up(window, kHeadDimUnit);
  std::vector<float> keys(window * head_dim_);
  session_->read_keys(cache_of(layers_[head.layer]), head.index, keys);
  std::vector<float> by_channel(head_dim_ * columns);
  for (std::size_t tick = 0; tick < window; ++tick) {
    for (std::size_t channel = 0; channel < head_dim_; ++channel)
      by_channel[channel * columns + tick] = keys[tick * head_dim_ + channel];
  }

  std::vector<float> weights;
  weights.reserve(rows_ * ticks.size());
  std::vector<float> scores(columns);
  for (std::size_t row = 0; row < rows_; ++row) {
    kernels.multiply_columns({.left = {&head.queries[row * head_dim_], 1, head_dim_, head_dim_},
                              .right = by_channel.data(),
                              .columns = columns,
                              .scale = 1 / std::sqrt(static_cast<float>(head_dim_)),
                              .out = scores.data(),
                              .stride = columns});
    const float peak = std::ranges::max(std::span(scores).first(window));
    const float total = kernels.exponentials(scores.data(), peak, 1, window, scores.data());
    for (const std::size_t tick : ticks) weights.push_back(scores[tick] / total);
  }
  return weights;
}

// The last is the end of the text.
std::vector<std::size_t> WordTimer::token_starts(std::span<const std::size_t> ticks) const {
  std::vector<float> sums(rows_ * ticks.size());
  for (const Head& head : heads_) {
    std::vector<float> weights = weights_of(head, ticks);
    standardise_columns(weights, ticks.size());
    for (std::size_t start = 0; start < sums.size(); start += ticks.size())
      add_medians(std::span(weights).subspan(start, ticks.size()), &sums[start]);
  }
  std::vector<std::size_t> starts = warp(std::move(sums), ticks.size());
  for (std::size_t& start : starts) start = ticks[start];
  return starts;
}

void WordTimer::time_words(const Utterance& utterance, const Text& text,
                           std::span<Phrase> phrases) const {
  const std::size_t size = std::min(utterance.ticks.size(), session_->audio().most_rows);
  const std::vector<bool> is_open = open_ticks(utterance, phrases, size);
  std::vector<std::size_t> ticks;
  for (std::size_t tick = 0; tick < size; ++tick) {
    if (is_open[tick]) ticks.push_back(tick);
  }
  if (phrases.empty() || ticks.empty()) return;
  const std::vector<std::size_t> starts = token_starts(ticks);
  const auto sample_at = [&](std::size_t tick) {
    return std::min(tick * kTickSamples, utterance.samples.size());
  };

  for (std::size_t index = 0; index < phrases.size(); ++index) {
    const std::string_view own = phrases[index].text;
    // A token that holds the ends of two words is counted as the second's.
    const auto tick_at = [&](std::size_t byte) {
      const auto token = static_cast<std::size_t>(
          std::ranges::upper_bound(text.token_ends, text.phrase_starts[index] + byte) -
          text.token_ends.begin());
      return starts[std::min(token, starts.size() - 1)];
    };
    for (std::size_t first = 0, end = 0; first < own.size(); first = end) {
      end = own.find_first_not_of(' ', first);
      if (end == std::string_view::npos) break;
      ++end;
      while (end < own.size() && own[end] != ' ' && !starts_unspaced_word(own.substr(end))) ++end;
      const Ticks word = without_pauses({tick_at(first), tick_at(end)}, utterance, is_open);
      phrases[index].words.push_back({sample_at(word.first), sample_at(word.end),
                                      std::string(own.substr(first, end - first))});
    }
  }
}

}  // namespace sedum::speech
