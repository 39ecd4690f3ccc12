// The backward pass of a decoder: the gradient of one number, with respect to every value that a
// step computed. No weight's own gradient is formed, so it costs about as much as the step did.
//
// The converter uses it to learn how much an error anywhere in a model matters (sensitivity.h).
// Running the model again with each weight rounded in turn was rejected, since that takes hundreds
// of passes where this takes two.
#pragma once

#include <map>

#include "convert/matrix.h"
#include "graph/weights.h"
#include "platform/file.h"

namespace sedum {

// The values of a forward pass that the backward one reads. They are kept on disk, since together
// they are about as large as the converted model.
class Tape {
 public:
  explicit Tape(File scratch) : file_(std::move(scratch)) {}

  static bool keeps_inputs_of(const Node& node);
  // It does nothing if it has this node's value already.
  Status record(NodeId id, const FloatRows& value);
  // After a failure it gives zeros, and status() says why.
  Matrix read(NodeId id);
  const Status& status() const { return status_; }

 private:
  struct Entry {
    std::uint64_t offset;
    std::size_t rows;
    std::size_t columns;
  };

  File file_;
  std::uint64_t size_ = 0;
  std::map<NodeId, Entry> entries_;
  Status status_;
};

// One matrix product of the step. For an expert, it has only the rows that chose that expert.
struct ProductGradient {
  WeightId weight;
  std::size_t expert;  // Zero if the weight is not a stack.
  const Matrix& inputs;
  const Matrix& gradient;  // Of its outputs.
};

struct BackwardObservers {
  // Is shown each node's gradient once it is complete, the last node first.
  std::function<Status(NodeId id, const Matrix& gradient)> on_value;
  std::function<Status(const ProductGradient& product)> on_product;
};

// The step began at position zero, and had no placeholders. `gradient` is that of the head's input.
Status run_backward(const ModelGraphs& model, const Weights& weights, Tape& tape, Matrix gradient,
                    const Quantiser& tools, const BackwardObservers& observers);

// The most memory that it takes for this many rows, with a few copies of any value for observers.
std::size_t backward_bytes(const ModelGraphs& model, std::size_t rows, const Quantiser& tools);

}  // namespace sedum
