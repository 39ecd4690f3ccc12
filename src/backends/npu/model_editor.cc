#include "backends/npu/model_editor.h"

#include <cstring>

namespace sedum::npu {
namespace {

constexpr int kOperatorSet = 21;  // The first with int4 and blocked scales.

template <typename T>
std::vector<T*> pointers_to(const std::vector<Owned<T>>& objects) {
  std::vector<T*> pointers;
  pointers.reserve(objects.size());
  for (const Owned<T>& object : objects) pointers.push_back(object.get());
  return pointers;
}

// The editor takes an object over only in a call that succeeds.
class GraphWriter {
 public:
  GraphWriter(const Net& net, const Runtime& runtime, OrtGraph* graph)
      : net_(net), runtime_(runtime), api_(*runtime.api), editor_(*runtime.editor), graph_(graph) {}

  Status write() const {
    SEDUM_TRY(declare(net_.inputs(), editor_.SetGraphInputs));
    SEDUM_TRY(declare(net_.outputs(), editor_.SetGraphOutputs));
    for (std::size_t id = 0; id < net_.slots().size(); ++id) {
      if (net_.slots()[id].fill) SEDUM_TRY(add_constant(id));
    }
    for (const Net::Operation& operation : net_.operations()) SEDUM_TRY(add_node(operation));
    return {};
  }

 private:
  Status check(OrtStatus* status) const { return runtime_.check(status); }

  std::vector<std::int64_t> sizes_of(std::size_t id) const {
    const Shape& shape = net_.slots()[id].shape;
    return {shape.begin(), shape.end()};
  }

  Status declare(const std::vector<std::size_t>& ids,
                 decltype(OrtModelEditorApi::SetGraphInputs) set) const {
    std::vector<Owned<OrtValueInfo>> ports;
    for (const std::size_t id : ids) {
      const std::vector<std::int64_t> sizes = sizes_of(id);
      Owned<OrtTensorTypeAndShapeInfo> tensor(api_.ReleaseTensorTypeAndShapeInfo);
      SEDUM_TRY(check(api_.CreateTensorTypeAndShapeInfo(tensor.out())));
      SEDUM_TRY(check(api_.SetTensorElementType(tensor.get(), kFloat)));
      SEDUM_TRY(check(api_.SetDimensions(tensor.get(), sizes.data(), sizes.size())));
      Owned<OrtTypeInfo> type(api_.ReleaseTypeInfo);
      SEDUM_TRY(check(editor_.CreateTensorTypeInfo(tensor.get(), type.out())));
      SEDUM_TRY(check(editor_.CreateValueInfo(name_of_slot(id).c_str(), type.get(),
                                              ports.emplace_back(api_.ReleaseValueInfo).out())));
    }
    SEDUM_TRY(check(set(graph_, pointers_to(ports).data(), ports.size())));
    for (Owned<OrtValueInfo>& port : ports) port.give_up();
    return {};
  }

  Status add_constant(std::size_t id) const {
    const Net::Slot& slot = net_.slots()[id];
    const std::vector<std::int64_t> sizes = sizes_of(id);
    OrtAllocator* allocator = nullptr;
    SEDUM_TRY(check(api_.GetAllocatorWithDefaultOptions(&allocator)));
    Owned<OrtValue> tensor(api_.ReleaseValue);
    SEDUM_TRY(check(api_.CreateTensorAsOrtValue(allocator, sizes.data(), sizes.size(), slot.type,
                                                tensor.out())));
    void* data = nullptr;
    SEDUM_TRY(check(api_.GetTensorMutableData(tensor.get(), &data)));
    SEDUM_TRY(slot.fill(static_cast<std::uint8_t*>(data)));
    SEDUM_TRY(check(editor_.AddInitializerToGraph(graph_, name_of_slot(id).c_str(), tensor.get(),
                                                  /*data_is_external=*/false)));
    tensor.give_up();
    return {};
  }

  Status create(const Attribute& attribute, OrtOpAttr** out) const {
    const auto& [name, numbers, text] = attribute;
    if (text != nullptr) {
      return check(api_.CreateOpAttr(name, text, static_cast<int>(std::strlen(text)),
                                     ORT_OP_ATTR_STRING, out));
    }
    return check(api_.CreateOpAttr(name, numbers.data(), static_cast<int>(numbers.size()),
                                   numbers.size() == 1 ? ORT_OP_ATTR_INT : ORT_OP_ATTR_INTS, out));
  }

  Status add_node(const Net::Operation& operation) const {
    std::vector<std::string> names(operation.inputs.size());
    std::vector<const char*> inputs(names.size());
    for (std::size_t index = 0; index < names.size(); ++index) {
      names[index] = name_of_slot(operation.inputs[index]);
      inputs[index] = names[index].c_str();
    }
    const std::string name = name_of_slot(operation.output);
    const char* output = name.c_str();
    std::vector<Owned<OrtOpAttr>> attributes;
    for (const Attribute& attribute : operation.attributes)
      SEDUM_TRY(create(attribute, attributes.emplace_back(api_.ReleaseOpAttr).out()));

    // It is documented to copy the attributes, but releases them too, and leaves nulls to say so.
    std::vector<OrtOpAttr*> given = pointers_to(attributes);
    Owned<OrtNode> node(api_.ReleaseNode);
    OrtStatus* created =
        editor_.CreateNode(operation.kind, "", (operation.kind + name).c_str(), inputs.data(),
                           inputs.size(), &output, 1, given.data(), given.size(), node.out());
    for (std::size_t index = 0; index < given.size(); ++index)
      *attributes[index].out() = given[index];
    SEDUM_TRY(check(created));
    SEDUM_TRY(check(editor_.AddNodeToGraph(graph_, node.get())));
    node.give_up();
    return {};
  }

  const Net& net_;
  const Runtime& runtime_;
  const OrtApi& api_;
  const OrtModelEditorApi& editor_;
  OrtGraph* graph_;
};

}  // namespace

std::string name_of_slot(std::size_t id) { return formatted("v{}", id); }

Result<Owned<OrtModel>> model_of(const Net& net, const Runtime& runtime) {
  Owned<OrtGraph> graph(runtime.api->ReleaseGraph);
  SEDUM_TRY(runtime.check(runtime.editor->CreateGraph(graph.out())));
  SEDUM_TRY(GraphWriter(net, runtime, graph.get()).write());
  const char* domain = "";
  Owned<OrtModel> model(runtime.api->ReleaseModel);
  SEDUM_TRY(runtime.check(runtime.editor->CreateModel(&domain, &kOperatorSet, 1, model.out())));
  SEDUM_TRY(runtime.check(runtime.editor->AddGraphToModel(model.get(), graph.get())));
  graph.give_up();
  return model;
}

}  // namespace sedum::npu
