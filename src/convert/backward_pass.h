// The state of a backward pass, and its rule for each operation. Those of operations that mix
// rows, or choose among experts, are in backward_mixers.cc.
#pragma once

#include "convert/backward.h"

namespace sedum {

class BackwardPass {
 public:
  BackwardPass(const ModelGraphs& model, const Weights& weights, Tape& tape, std::size_t rows,
               const Quantiser& tools, const BackwardObservers& observers)
      : model_(model),
        weights_(weights),
        tape_(tape),
        rows_(rows),
        tools_(tools),
        observers_(observers) {}

  Status run(Matrix gradient);

 private:
  // Each takes the gradient of its node's value, and adds to those of the node's inputs.
  void propagate(const ops::TokenEmbedding& /*op*/, const Matrix& /*gradient*/) {}
  void propagate(const ops::PositionEmbedding& /*op*/, const Matrix& /*gradient*/) {}
  void propagate(const ops::InjectRows& op, const Matrix& gradient);
  void propagate(const ops::Norm& op, const Matrix& gradient);
  void propagate(const ops::Rope& op, const Matrix& gradient);
  void propagate(const ops::Affine& op, const Matrix& gradient);
  void propagate(const ops::Add& op, const Matrix& gradient);
  void propagate(const ops::Multiply& op, const Matrix& gradient);
  void propagate(const ops::Scale& op, const Matrix& gradient);
  void propagate(const ops::Slice& op, const Matrix& gradient);
  void propagate(const ops::RepeatColumns& op, const Matrix& gradient);
  void propagate(const ops::Activate& op, const Matrix& gradient);
  void propagate(const ops::Linear& op, const Matrix& gradient);
  void propagate(const ops::Experts& op, const Matrix& gradient);
  void propagate(const ops::Attention& op, const Matrix& gradient);
  void propagate(const ops::CausalConv& op, const Matrix& gradient);
  void propagate(const ops::DeltaRule& op, const Matrix& gradient);
  template <typename Other>
  void propagate(const Other& /*op*/, const Matrix& /*gradient*/) {
    status_ = fail(ErrorKind::kUnsupported, "the converter has no gradient for a decoder's {}",
                   Other::kTraits.name);
  }

  // It starts as zeros.
  Matrix& gradient_of(NodeId id);
  void add_to(NodeId id, const Matrix& gradient, float factor = 1);
  void through_product(const ProductGradient& product, const Tensor& weight, Matrix& sums);
  Matrix times(Matrix left, const Matrix& right) const;
  Matrix activated(Activation activation, Matrix values) const;
  Matrix slopes(Activation activation, Matrix values) const;

  const ModelGraphs& model_;
  const Graph& graph_ = *model_.decoder();
  const Weights& weights_;
  Tape& tape_;
  std::size_t rows_;
  const Quantiser& tools_;
  const BackwardObservers& observers_;
  std::map<NodeId, Matrix> gradients_;
  Status status_;
};

}  // namespace sedum
