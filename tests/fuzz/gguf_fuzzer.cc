// A GGUF file, from its container to its config, tokenizer, template and weights.
#include "checkpoint/description.h"
#include "checkpoint/gguf_checkpoint.h"
#include "checkpoint/source_weights.h"
#include "read_ends.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sedum;
  GgufFile file;
  if (!file.add_part({data, size}, "input").ok()) return 0;
  for (const auto& [name, tensor] : file.tensors()) read_ends(tensor);

  Result<ModelMetadata> model = read_architecture(file);
  if (!model.ok() || !read_tokenizer_and_settings(file, *model).ok()) return 0;
  const Result<SourceWeights> weights =
      SourceWeights::make(model->spec, GgufCheckpoint(file, model->spec), nullptr);
  if (!weights.ok()) return 0;
  for (const WeightSpec& spec : model->spec.weights) read_ends(weights->at(spec.name).tensor());
  return 0;
}
