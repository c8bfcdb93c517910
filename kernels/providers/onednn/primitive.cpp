#include "kernels/providers/onednn/primitive.h"

#include <omp.h>

#include <cstring>
#include <span>
#include <string_view>

#include "support/error.h"

namespace ridge::onednn {
namespace {

using Tag = dnnl::memory::format_tag;

class OpenMpPool : public ThreadPool {
 public:
  explicit OpenMpPool(Index threads) : threads_(static_cast<int>(threads)) {}
  // The threads would otherwise spin into the next measurement.
  ~OpenMpPool() override { omp_pause_resource_all(omp_pause_soft); }

  void run(Index tasks, Call call, void* context) override {
#pragma omp parallel for num_threads(threads_) schedule(static)
    for (Index task = 0; task < tasks; ++task) {
      flush_denormals();
      call(context, task);
    }
  }

 private:
  int threads_;
};

Eltwise as_gelu(const Unary& gelu) {
  return {gelu.kind == Unary::gelu ? dnnl::algorithm::eltwise_gelu_erf : dnnl::algorithm::eltwise_gelu_tanh};
}

}  // namespace

bool uses_isa(dnnl::cpu_isa isa) {
  const auto bits = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

DnnlType element_type(const Problem& problem) {
  if (problem.precision == Precision::int8) return DnnlType::s8;
  return problem.precision == Precision::bf16 ? DnnlType::bf16 : DnnlType::f32;
}

Description describe(const Shape& shape, Layout layout, DnnlType type) {
  if (shape.empty()) fail<Unsupported>("oneDNN has no scalars");
  switch (layout) {
    case Layout::channels_first: break;
    case Layout::channels_last: return {shape, type, Tag::nhwc};
    case Layout::blocked8: return {shape, type, Tag::nChw8c};
    case Layout::blocked16: return {shape, type, Tag::nChw16c};
  }
  return {shape, type, dense_strides(shape)};
}

Description describe_any(const Shape& shape, DnnlType type) { return {shape, type, Tag::any}; }

std::optional<Layout> layout_of(const Description& description, const Shape& shape, DnnlType type) {
  for (const Layout layout : {Layout::channels_first, Layout::channels_last, Layout::blocked8, Layout::blocked16}) {
    if ((layout == Layout::channels_first || shape.size() == 4) && description == describe(shape, layout, type))
      return layout;
  }
  return std::nullopt;
}

Shape grouped_weight_shape(const Conv& conv, const Shape& input) {
  Shape weights = conv.weight_shape(input);
  if (conv.groups > 1) {
    weights[0] /= conv.groups;
    weights.insert(weights.begin(), conv.groups);
  }
  return weights;
}

Eltwise as_eltwise(const Activation& activation) {
  using Algorithm = dnnl::algorithm;
  if (activation == Activation::relu()) return {Algorithm::eltwise_relu};
  switch (activation.kind) {
    case Activation::clamp: return {Algorithm::eltwise_clip, activation.a, activation.b};
    case Activation::leaky: return {Algorithm::eltwise_relu, activation.a};
    case Activation::sigmoid: return {Algorithm::eltwise_logistic};
    case Activation::swish: return {Algorithm::eltwise_swish, 1};
    case Activation::tanh: return {Algorithm::eltwise_tanh};
    case Activation::exp: return {Algorithm::eltwise_exp};
    case Activation::hard_sigmoid:
      if (kHardSigmoid) return {*kHardSigmoid, activation.a, activation.b};
      break;
    case Activation::hard_swish:
      // oneDNN 2 has only these constants.
      if (!kIsVersion2 || (activation.a == 1.0F / 6 && activation.b == 0.5F))
        return {Algorithm::eltwise_hardswish, activation.a, activation.b};
      break;
    default: break;
  }
  fail<Unsupported>("oneDNN has no {}", activation.attributes());
}

bool ends_with_gelu(const Problem& problem) {
  const bool weighted = std::holds_alternative<Conv>(problem.op) || std::holds_alternative<Gemm>(problem.op);
  if (!weighted || problem.precision == Precision::int8) return false;
  if (problem.epilogue.size() != problem.basic_epilogue().list().size() + 1) return false;
  const PostOp& last = problem.epilogue.back();
  return last.kind == PostOp::apply && (last.function.kind == Unary::gelu || last.function.kind == Unary::gelu_tanh);
}

dnnl::primitive_attr make_attributes(const Epilogue& epilogue) {
  dnnl::post_ops steps;
  for (const PostOp& post_op : epilogue) {
    if (post_op.kind == PostOp::add) {
      steps.append_sum();
      continue;
    }
    append_eltwise(steps, post_op.kind == PostOp::apply ? as_gelu(post_op.function) : as_eltwise(post_op.activation));
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

bool is_specialised(const dnnl::primitive_desc_base& descriptor) {
  const std::string_view name = descriptor.impl_info_str();
  return name.starts_with("jit") || name.starts_with("lrn_jit") || is_brgemm(descriptor);
}

bool is_brgemm(const dnnl::primitive_desc_base& descriptor) {
  const std::string_view name = descriptor.impl_info_str();
  return name.starts_with("brg") || name.starts_with("brdgmm");
}

dnnl::softmax_forward::primitive_desc describe_softmax(const Shape& matrix, DnnlType type) {
  const Description data = describe(matrix, Layout::channels_first, type);
  auto descriptor =
      describe_map<dnnl::softmax_forward>(make_attributes({}), dnnl::algorithm::softmax_accurate, data, 1);
  if (!is_specialised(descriptor)) fail<Unsupported>("oneDNN has only reference code for softmax on this CPU");
  return descriptor;
}

void execute(const dnnl::primitive& primitive, dnnl::stream& stream, const std::vector<dnnl_exec_arg_t>& arguments) {
  const int count = static_cast<int>(arguments.size());
  dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream.get(), count, arguments.data()),
                          "oneDNN could not run a primitive");
  stream.wait();
}

PrimitiveKernel::PrimitiveKernel(const Request& request, const dnnl::primitive_desc_base& descriptor,
                                 std::vector<Argument> sources, KernelTraits traits)
    : threads_(request.threads.count()),
      residual_(request.problem.basic_epilogue().residual),
      stream_(cpu_engine()),
      primitive_(descriptor.get()),
      sources_(std::move(sources)),
      output_(descriptor.dst_desc(0)),
      scratchpad_(descriptor.scratchpad_desc()) {
  traits_ = std::move(traits);
  traits_.algorithm = descriptor.impl_info_str();
  traits_.scratch_bytes = static_cast<Index>(scratchpad_.get_size());
  if (residual_) traits_.in_place = 1;
}

void PrimitiveKernel::hold(int id, const Constant& constant, const Description& plain, const Description& wanted) {
  if (plain != wanted) return hold(id, constant.values().data(), plain, wanted);
  const AlignedMemory& kept = constants_.emplace_back(static_cast<Index>(wanted.get_size()));
  add_argument(id, wanted, kept.bytes());
  constant.read(0, std::span(kept.floats(), constant.size()));
}

void PrimitiveKernel::hold(int id, const void* values, const Description& plain, const Description& wanted) {
  add_argument(id, wanted, constants_.emplace_back(static_cast<Index>(wanted.get_size())).bytes());
  dnnl::memory source(plain, cpu_engine(), const_cast<void*>(values));
  dnnl::reorder(source, memories_.back()).execute(stream_, source, memories_.back());
  stream_.wait();
}

void PrimitiveKernel::add_argument(int id, const Description& description, void* data) {
  arguments_.push_back({id, memories_.emplace_back(description, cpu_engine(), data).get()});
}

void PrimitiveKernel::on_bind() {
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    add_argument(sources_[i].id, sources_[i].description, binding_.inputs[i].data);
  }
  add_argument(DNNL_ARG_DST, output_, binding_.output.data);
  if (traits_.scratch_bytes > 0) add_argument(DNNL_ARG_SCRATCHPAD, scratchpad_, binding_.scratch.data);
}

void PrimitiveKernel::run() {
  keep_threads(threads_);
  if (residual_ && binding_.inputs[1].data != binding_.output.data) {
    std::memcpy(binding_.output.data, binding_.inputs[1].data, output_.get_size());
  }
  execute(primitive_, stream_, arguments_);
}

void use_threads(Index count) {
  // Threads that OpenMP starts later inherit the caller's flushing; the caller itself is restored.
  const FlushedDenormals flushed;
  omp_set_num_threads(static_cast<int>(count));
#pragma omp parallel
  flush_denormals();
}

void keep_threads(Index count) {
  if (omp_get_max_threads() != count) use_threads(count);
}

std::unique_ptr<ThreadPool> make_openmp_pool(Index threads) { return std::make_unique<OpenMpPool>(threads); }

}  // namespace ridge::onednn
