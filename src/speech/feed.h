// Live sound, on its way from the thread that records it to the one that transcribes it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "media/resampler.h"

namespace sedum::speech {

class Feed {
 public:
  explicit Feed(Resampler resampler) : resampler_(std::move(resampler)) {}

  // For the recording side. They only copy, and never wait for a model.
  Status push(std::span<const float> samples);
  void finish();

  void wait(const std::atomic<bool>& cancelled);
  // Appends all that has come, as models hear it, and says whether there may be more.
  Result<bool> read(std::vector<float>& out);

 private:
  Resampler resampler_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<float> waiting_;
  bool is_finished_ = false;
};

}  // namespace sedum::speech
