// A model file, opened: its graphs, its weights and its tokenizer, all still in the mapped file.
//
// A Model never changes and runs nothing, so any number of threads can read it without a lock.
// Everything that changes as it runs belongs to an Executor.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/build.h"
#include "format/reader.h"
#include "format/settings.h"
#include "graph/weights.h"
#include "nn/model_spec.h"
#include "runtime/attachment_processor.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace sedum {

class Model {
 public:
  // `name` stands for the file in messages.
  static Result<std::shared_ptr<const Model>> open(Mapping mapping, const std::string& name);

  const ModelFile& file() const { return file_; }
  const ModelSpec& spec() const { return spec_; }
  const Weights& weights() const { return weights_; }
  const Settings& settings() const { return settings_; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const std::optional<ChatTemplate>& chat_template() const { return chat_template_; }
  // Null unless it takes images.
  const AttachmentProcessor* attachment_processor() const {
    return kHasImages ? attachment_processor_.get() : nullptr;
  }
  bool takes_sound() const {
    return attachment_processor() != nullptr && attachment_processor_->takes_sound();
  }

 private:
  explicit Model(ModelFile file) : file_(std::move(file)) {}

  Status read_parts();

  ModelFile file_;
  ModelSpec spec_;
  Settings settings_;
  Weights weights_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  std::unique_ptr<AttachmentProcessor> attachment_processor_;
};

}  // namespace sedum
